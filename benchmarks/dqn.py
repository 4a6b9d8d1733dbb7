"""Train DQN on CartPole beside Stable-Baselines3, and print the times and returns in Markdown.

Both sides use Huber's loss, and the network, batch and schedules of the peer's RL Zoo settings
for CartPole, with a step size that falls linearly to zero. The peer also clips its gradients.
Each run has a process of its own. Its time covers set-up, compilation and training, but not
imports. Its return is the mean over 20 episodes of the final greedy policy, and is at most 500.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
from timing import PEER_PYTHON

TIMED_SEEDS = 3

STEPS = 50_000
HIDDEN = (256, 256)
LEARNING_RATE = 2.3e-3
DISCOUNT = 0.99
BATCH_SIZE = 64
WARMUP = 1_000
STEPS_PER_ROUND = 256
UPDATES_PER_ROUND = 128
EXPLORATION_FRACTION = 0.16
EPSILON_END = 0.04


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def ours(seed):
    from pbnlib.deep import Settings, train_dqn

    began = clocks()
    settings = Settings(
        steps=STEPS,
        hidden=HIDDEN,
        learning_rate=LEARNING_RATE,
        anneal=True,
        loss="huber",
        discount=DISCOUNT,
        batch_size=BATCH_SIZE,
        buffer_size=STEPS,
        warmup=WARMUP,
        steps_per_round=STEPS_PER_ROUND,
        updates_per_round=UPDATES_PER_ROUND,
        target_every=UPDATES_PER_ROUND,
        exploration_fraction=EXPLORATION_FRACTION,
        epsilon_end=EPSILON_END,
    )
    agent = train_dqn(gym.make("CartPole-v1"), settings, rng=seed, progress=False)
    return clocks() - began, agent.act


def peer(seed):
    from stable_baselines3 import DQN

    began = clocks()
    model = DQN(
        "MlpPolicy",
        gym.make("CartPole-v1"),
        policy_kwargs={"net_arch": list(HIDDEN)},
        learning_rate=lambda remaining: LEARNING_RATE * max(remaining, 0),
        gamma=DISCOUNT,
        batch_size=BATCH_SIZE,
        buffer_size=STEPS,
        learning_starts=WARMUP,
        train_freq=STEPS_PER_ROUND,
        gradient_steps=UPDATES_PER_ROUND,
        target_update_interval=STEPS_PER_ROUND,  # counted in steps, so once a round
        exploration_fraction=EXPLORATION_FRACTION,
        exploration_final_eps=EPSILON_END,
        seed=seed,
        device="cpu",
    ).learn(STEPS)
    seconds = (clocks() - began) * STEPS / model.num_timesteps  # it finishes its last round
    return seconds, lambda x: int(model.predict(x, deterministic=True)[0])


def mean_return(act, episodes=20):
    env, total = gym.make("CartPole-v1"), 0.0
    for seed in range(episodes):
        observation, over = env.reset(seed=seed)[0], False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            total, over = total + reward, terminated or truncated
    return total / episodes


def run(python, side, seed):
    """The elapsed seconds, the processor's seconds and the return of one run."""
    return json.loads(subprocess.check_output([python, __file__, "--one", side, str(seed)]))


def main(n_seeds):
    from scipy import stats

    def both(seed):
        return [run(sys.executable, "ours", seed), run(PEER_PYTHON, "peer", seed)]

    timed = [both(seed) for seed in range(min(n_seeds, TIMED_SEEDS))]
    os.environ["OMP_NUM_THREADS"] = "1"  # the other seeds are not timed, so they share the cores
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = np.array(timed + list(pool.map(both, range(TIMED_SEEDS, n_seeds))))
    print(f"| DQN on CartPole, {STEPS:,} steps | Seeds | Stable-Baselines3 | pbnlib | Speed-up |")
    print("|---" * 5 + "|")
    for column, name in enumerate(["Elapsed time", "Processor time"]):
        mine, theirs = runs[:TIMED_SEEDS, :, column].T
        ratios = theirs / mine
        print(
            f"| {name} | {len(ratios)} | {np.median(theirs):.1f} s | {np.median(mine):.1f} s "
            f"| {np.median(ratios):.1f}× ({ratios.min():.1f} to {ratios.max():.1f}) |"
        )
    if n_seeds > TIMED_SEEDS:
        mine, theirs = (
            f"{side.mean():.0f} ± {stats.t.ppf(0.975, n_seeds - 1) * stats.sem(side):.0f}"
            for side in runs[:, :, 2].T
        )
        print(f"| Mean return, with 95% interval | {n_seeds} | {theirs} | {mine} | |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times-only", action="store_true", help="two minutes instead of nine")
    parser.add_argument("--seeds", type=int, default=20, help="for the returns")
    parser.add_argument("--one", nargs=2, metavar=("SIDE", "SEED"), help="of ours or peer, as JSON")
    args = parser.parse_args()
    if args.one:
        seconds, act = {"ours": ours, "peer": peer}[args.one[0]](int(args.one[1]))
        print(json.dumps([*seconds, mean_return(act)]))
    else:
        main(TIMED_SEEDS if args.times_only else args.seeds)
