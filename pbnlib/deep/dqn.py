"""Deep Q-learning: act, store the step, and learn from replayed ones by the rule in bellman.py."""

from collections.abc import Callable

import gymnasium as gym
import numpy as np
import pandas as pd

from .. import checks
from ..checks import InputError
from ..running import progress_bar
from .agent import Agent, History
from .replay import ReplayBuffer
from .settings import Settings


def train_dqn(
    env: gym.Env,
    settings: Settings | None = None,
    *,
    rng: checks.Seed = None,
    progress: bool = True,
    callback: Callable[[int, Agent], object] | None = None,
) -> Agent:
    """Train a deep Q-network on a Gymnasium environment with discrete actions.

    Each update moves Q(x, u) towards R + discount * max Q_target(y, .) on a batch of replayed
    transitions. The second term is dropped when the episode terminated at y, and kept when it was
    only cut short by a time limit. If training diverges, it raises ``FloatingPointError``.

    Parameters
    ----------
    env
        Observations that are 3-D arrays of ``uint8`` go through a convolutional network. All
        others are flattened: discrete ones one-hot, binary ones to -1 and 1, and real ones as
        they are, so give those a size near 1.
    settings
        By default ``Settings()``.
    rng
        Seeds the weights, exploration, replay and the environment.
    progress
        Show a progress bar, if the run takes more than two seconds.
    callback
        Called as ``callback(step, agent)`` after each round.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from pbnlib.deep import Settings, train_dqn
    >>> agent = train_dqn(gym.make("CartPole-v1"), Settings(steps=600), rng=0)
    >>> list(agent.history.updates)
    ['step', 'loss', 'action_value']
    """
    if isinstance(env, gym.vector.VectorEnv):
        raise InputError("train_dqn takes one environment, as from gymnasium.make, not a vector")
    checks.instance(env, gym.Env, "the environment")
    settings = settings or Settings()
    if settings.steps // settings.steps_per_round * settings.steps_per_round <= settings.warmup:
        raise InputError(
            f"{settings.steps} steps end before the first update; lower warmup ({settings.warmup}) "
            f"or steps_per_round ({settings.steps_per_round})"
        )
    rng = np.random.default_rng(rng)
    agent = Agent(env.observation_space, env.action_space, settings, rng)
    x = agent.encode(env.reset(seed=int(rng.integers(2**31)))[0])
    buffer = ReplayBuffer(min(settings.buffer_size, settings.steps), example=x)
    episodes, updates = [], []
    total, length, held = 0.0, 0, 0

    with progress_bar("DQN", settings.steps, show=progress) as advance:
        for step in range(1, settings.steps + 1):
            # Choose: keep a random action that is being held, draw a new one, or be greedy.
            if held:
                held -= 1
            elif step <= settings.warmup or rng.random() < settings.epsilon(step):
                action = int(rng.integers(agent.network.n_actions))
                held = settings.action_repeat - 1
            else:
                action = int(agent.network(agent.weights, x).argmax())

            # Act, and store what happened.
            observation, reward, terminated, truncated, _ = env.step(agent.first_action + action)
            y = agent.encode(observation)
            buffer.add(x, action, reward, y, terminated)
            x, total, length = y, total + float(reward), length + 1
            if terminated or truncated:
                episodes.append((step, total, length, bool(terminated)))
                x, total, length, held = agent.encode(env.reset()[0]), 0.0, 0, 0

            # Learn from random batches of stored steps.
            if step > settings.warmup and step % settings.steps_per_round == 0:
                batches = buffer.sample((settings.updates_per_round, settings.batch_size), rng)
                updates.append((step, *agent.update(batches, (step - 1) / settings.steps)))
                if callback:
                    callback(step, agent)
            advance()

    agent.history = History(
        pd.DataFrame(episodes, columns=["step", "reward", "length", "terminated"]),
        pd.DataFrame(updates, columns=["step", "loss", "action_value"]),
    )
    return agent
