import datetime
import gzip
import tracemalloc
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pbnlib as pbn
from pbnlib.io.measurements import MeasurementWarning

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "time,replicate,NA,IL-2\n0,a,0,1\n2,a,1,1\n4,a,1,0\n0,b,0,0\n2,b,1,0\n"
ROWS = "replicate,a,a,a,b,b\ntime,0,2,4,0,2\nNA,0,1,1,0,1\nIL-2,1,1,0,0,0\n"


def courses(data):
    return [part.tolist() for part in np.split(data.indices, data.bounds[1:-1])]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return pbn.read_trajectories(path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        ROWS,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace("\n2;", "\n0,5;").replace("\n4;", "\n1;"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,,\n  \n"),
        "Experiment 3, day 2\n\n" + CLEAN,
        '"A title\non two lines",,,\n' + CLEAN,
        "Title\n" + ROWS.replace("\n", "\n\n"),
        CLEAN.replace(",1", ",TRUE").replace(",0", ",false"),
        CLEAN.replace("time,replicate", " Time (h),REPLICATE"),
        CLEAN.replace("\n2,", "\n120 min,").replace("\n4,", "\n4h,"),
        CLEAN.replace("\n0,", "\nT8,").replace("\n2,", "\nT9,").replace("\n4,", "\nT10,"),
        CLEAN.replace("\n", "\n2024-01-1").removesuffix("2024-01-1"),
        "time,replicate,NA,IL-2\n2,b,1,0\n4,a,1,0\n0,a,0,1\n0,b,0,0\n2,a,1,1\n",
        "," + CLEAN.replace("\n", "\n7,").removesuffix("7,"),
    ],
)
def test_files_as_people_save_them(read, content):
    data = read(content)
    assert (data.genes, courses(data)) == (("NA", "IL-2"), [[1, 3, 2], [0, 2]])


def bits(data):
    """Each gene's values as text, with a space between time courses."""
    parts = np.split(data.states, data.bounds[1:-1])
    return {
        gene: " ".join("".join(map(str, part[:, i])) for part in parts)
        for i, gene in enumerate(data.genes)
    }


def lines(table):
    """A table typed on one line, with a bar between rows."""
    return table.replace("|", "\n") + "\n"


SHAPES = {
    "a gene named like a time": (
        "gene,0h,1h,2h,3h|A,1.1,1.2,8,9|HR,5.5,2.1,9.3,1.2|h,9,1,9,1|Rep,1,1,2,2|Day,4,3,2,1",
        {"A": "0011", "HR": "1010", "h": "1010", "Rep": "0011", "Day": "1100"},
    ),
    "such genes in columns": ("time,HR,h,T|1,5,0,1|0,2,1,1", {"HR": "01", "h": "10", "T": "11"}),
    "numeric ids": (
        "gene,0h,2h,4h|7157,0.1,1.5,1.6|4193,3.3,0.2,0.1|0672,1.1,1.4,0.3",
        {"7157": "011", "4193": "100", "0672": "110"},
    ),
    "NA alone": ("gene,0h,2h|NA,0,1", {"NA": "01"}),
    "those with no heading": (",0h,2h|7157,0,1", {"7157": "01"}),
    "names last": ("2h,0h,symbol|1,0,A", {"A": "01"}),
    "decimal labels": ("replicate,A|1.1,0|1.1,0|1.10,1|1.10,1", {"A": "00 11"}),
    "those in rows": ("time,0,2,0,2|replicate,1.1,1.1,1.10,1.10|A,0,0,1,1", {"A": "00 11"}),
    "R's short header": (
        '"p53"\t"Mdm2"|"1"\t1\t0|"2"\t1\t1|"3"\t0\t1|"4"\t0\t0',
        {"p53": "1100", "Mdm2": "0110"},
    ),
    "with R's spaces": ('"2h" "0h"|"p53" 1.5 0.2|"Mdm2" 0.1 3', {"p53": "01", "Mdm2": "10"}),
    "named replicates": (
        "gene,0h_rep1,0h_rep2,5h_rep1,5h_rep2|Myc,0,1,1,1|Max,1,1,0,0",
        {"Myc": "01 11", "Max": "10 10"},
    ),
    "with a strain": (",wt_0h_1,ko_0h_1,wt_30min_1,ko_30min_1|A,0,1,0,0", {"A": "10 00"}),
    "in a column": (",A|T1_a,1|T0_a,0|T0_b,1|T1_b,1", {"A": "01 11"}),
    "dotted replicates": (
        "gene,ZT0.1,ZT0.2,ZT4.1,ZT4.2,ZT8.1,ZT8.2|Per2,0,0,1,1,0,0|Cry1,1,1,0,0,1,1",
        {"Per2": "010 010", "Cry1": "101 101"},
    ),
    "halves are times": ("gene,0,0.5,1,1.5|A,0,1,1,0", {"A": "0110"}),
    "restarting time": (
        '"Time"\tG1||0\t0.1|25\t0.8|50\t0.9||0\t0.9|25\t0.2|50\t0.1',
        {"G1": "011 100"},
    ),
    "R's numbered rows": (
        '"cI" "N"|"0" 7.1 0.4|"15" 6.8 5.5|"30" 0.5 5.1',
        {"cI": "110", "N": "011"},
    ),
    "numbered genes": ("#\tZT6\tZT12|0\t1.1\t7.9|1\t6.0\t0.4", {"0": "01", "1": "10"}),
    "those from T0": (",T0,T1,T2|1,1,7,7|2,6,0,6", {"1": "011", "2": "101"}),
    "elapsed time": (
        "time,A|0 days 00:00:00,0|0 days 12:00:00,1|1 days 00:00:00,1|1 days 12:00:00,0",
        {"A": "0110"},
    ),
    "hours and minutes": ("gene,0:00,12:30,25:00|A,0,1,1", {"A": "011"}),
    "a long table": (
        "gene,time,expression|Egr1,0,0.2|Egr1,1,6.0|Egr1,2,0.4|Atf3,0,0.1|Atf3,1,0.3|Atf3,2,5.2",
        {"Egr1": "010", "Atf3": "001"},
    ),
    "one with replicates": (
        "rep,time,value,symbol|2,1,1,B|1,0,0,B|1,1,1,B|2,0,1,B|1,0,1,A|1,1,0,A|2,0,0,A|2,1,0,A",
        {"B": "01 11", "A": "10 00"},
    ),
    "decimal commas in the header": ("gene;1,0;0,5|A;0,25;7,5", {"A": "10"}),
}


@pytest.mark.parametrize(("table", "expected"), SHAPES.values(), ids=SHAPES)
def test_ordinary_shapes_open(read, table, expected):
    assert list(bits(read(lines(table), binarize="two-means")).items()) == list(expected.items())


GEO = (
    '!Series_title\t"A series"|!Sample_title\t"0 h"\t"2 h"\t"4 h"|!series_matrix_table_begin|'
    '"ID_REF"\t"GSM11"\t"GSM12"\t"GSM13"|"p1_at"\t2.1\t9.0\t8.7|!series_matrix_table_end'
)
# A table, the advice in its error, the options that follow the advice, and the right result.
ADVICE = [
    ("Hours post infection,A|6,8.1|2,1.2|4,7.7", "time=", {"time": "Hours post infection"}, "011"),
    ("PseudoTime,A|0.9,7.7|0.1,0.1|0.5,0.3", "with time=", {"time": "PseudoTime"}, "001"),
    ("A|0.1|5|0.2", "time=False", {"time": False}, "010"),
    (",A|0,0.1|1,5|2,0.2", "time=False", {"time": False}, "010"),
    (",A|2,0|0,1|1,1", "time=True to sort", {"time": True}, "110"),
    (",A|2,0|0,1|1,1", "time=False if", {"time": False}, "011"),
    ("ID_REF\tGSM9001\tGSM9004\tGSM9002|A\t0\t0\t1", "time=False", {"time": False}, "001"),
    (GEO, "time=False", {"time": False}, "011"),
    ("!Series_summary\tmore|" * 300 + GEO, "time=False", {"time": False}, "011"),
    ("id,0,0,20,20,20|A,0,1,1,1,0", "snapshots.*replicate=True", {"replicate": True}, "01 11 0"),
    ("time,A|0,0|0,1|9,1|9,1", "snapshots.*replicate=True", {"replicate": True}, "01 11"),
    ("gene,0h,0h.1,2h,2h.1|A,0,1,1,1", "snapshots.*replicate=True", {"replicate": True}, "01 11"),
    ("time,A|0:00,0|12:00,1|0:00,1|12:00,1", "replicate=True", {"replicate": True}, "01 11"),
    (",T1,T2|7,0,1", "times or genes.*layout='rows'", {"layout": "rows"}, "01"),
    ("gene,0h,1h,2h,3h,4h|A,0.1,NA,4,NA,0.3", "max_step=", {"max_step": 2}, "010"),
    ("gene,E12,E10|A,0,1", "time=True", {"time": True}, "10"),
    ("gene,0.1,0.2,4.1,4.2|A,0,1,1,1", "replicate=True", {"replicate": True}, "01 11"),
    ("gene,GSM1_0h,GSM2_2h|A,0,1", "replicate=False", {"replicate": False}, "01"),
    ("gene,about,0,2|A,kinase,0,1", r"ignore=\['about'\]", {"ignore": ["about"]}, "01"),
    (",early,late|A,0,1", "layout='rows'", {"layout": "rows", "time": False}, "01"),
    ("Locus,0,2|A,0,1", "layout='rows'", {"layout": "rows"}, "01"),
    ("time,7157|0,0|1,1", "genes=", {"genes": ["7157"]}, "01"),
    ("time,A,note|0,0,x|1,1,y", "ignore= for notes", {"ignore": "note"}, "01"),
    ("time,,A|0,0,1|1,1,1", "'unnamed 2'.*ignore=", {"ignore": "unnamed 2"}, "11"),
    ("time,day,A|1,0,0|0,1,1", "time= and ignore=", {"time": "time", "ignore": "day"}, "10"),
    (
        "time,Mouse,A|0,7,0|1,7,1|0,9,1|1,9,1",
        "'Mouse'.*replicate=",
        {"replicate": "Mouse"},
        "01 11",
    ),
    ("batch,A|0,0|0,1|1,1|1,1", "replicate=", {"replicate": "batch"}, "01 11"),
    ("h|0|1|0|1", "time=False", {"time": False}, "0101"),
    ("h,A|2.5,0|0.5,1", "time='h'", {"time": "h"}, "10"),
    ("REP|0|1|0|1", "replicate=False", {"replicate": False}, "0101"),
    ("time,Rep|0,0|1,0|2,1|3,1", "replicate=False", {"replicate": False}, "0011"),
    ("time,Rep,A|0,1,0|1,1,1|2,2,1|3,2,0", "replicate='Rep'", {"replicate": "Rep"}, "01 10"),
    (
        "strain,flask,A|wt,1,0|wt,1,1|ko,1,0|ko,1,0",
        "replicate= for labels",
        {"replicate": ["strain", "flask"], "time": False},
        "00 01",
    ),
    (
        "t,rep,treatment,A|0,1,DMSO,0|1,1,DMSO,1|0,1,drug,1|1,1,drug,1",
        "list the column in replicate=",
        {"replicate": ["treatment", "rep"]},
        "01 11",
    ),
    ("gene,time,fpkm,sd|A,0,1,3|A,1,9,2", "ignore=", {"ignore": "sd"}, "01"),
    (
        "gene,time,x,dish|A,0,1,a|A,1,9,a|A,0,9,b|A,1,9,b",
        "replicate=",
        {"replicate": "dish"},
        "01 11",
    ),
    ("time,A,treatment|0,0,1|1,1,0", "control=", {"control": "A"}, "01"),
    ("time;A|0;1,234|1;987", "decimal=','", {"decimal": ","}, "01"),
    ('time,A|0,"1,234"|1,987', "decimal=','", {"decimal": ","}, "01"),
]


@pytest.mark.parametrize(("table", "advice", "options", "expected"), ADVICE)
def test_following_an_errors_advice_gives_the_right_result(read, table, advice, options, expected):
    with pytest.raises(ValueError, match=advice):
        read(lines(table), binarize="two-means")
    assert list(bits(read(lines(table), binarize="two-means", **options)).values()) == [expected]


@pytest.mark.parametrize(
    ("table", "advice", "corrected"),
    [
        ("time,A,A|0,0,1|1,1,1", "'A' stands twice", "time,A,B|0,0,1|1,1,1"),
        ("time,A|0,0|1,1|0,1", "row 4 has '0' for 'time', as does", "time,A|0,0|1,1"),
        ("time,A|0,0|,1", "row 3 has '' for 'time'", "time,A|0,0|1,1"),
        ("t,rep,A|0,a,0|1,a,1|2,,1", "row 4 .* replicate is unknown", "t,rep,A|0,a,0|1,a,1"),
        ("t,rep,A|0,Exp,0|1,exp,1", "'Exp', 'exp'", "t,rep,A|0,exp,0|1,exp,1"),
        ("time,A|0,0|1,high", "'high' for 'A'", "time,A|0,0|1,on"),
        ("time;A|0;1.234|1;987", "thousands", "time;A|0;0|1;1"),
        ("time,2-Sep|0,0|1,1", "is a date", "time,A|0,0|1,1"),
        ("0|0|1", "header may be missing", "A|0|1"),
        ("A,0,0,1,1|B,1,0,1,0", "header may be missing", "gene,0,1|A,0,1"),
        ("time,A|1h,0|2,1", "give each a unit", "time,A|1h,0|2h,1"),
        ("time,A|day-1,0|day-2,1", "write 'day 1'", "time,A|day 1,0|day 2,1"),
        ("gene,t-1,t-2|A,0,1", "may not be a minus", "gene,t1,t2|A,0,1"),
        ("gene,time,x|A,0,0|A,0,1", "row 3 .* twice at one time", "gene,time,x|A,0,0|A,1,1"),
        ("TR:insulin,DA:ALL,DV:S6|0,0,0.1|1,20,0.9", "MIDAS", "time,A|0,0|20,1"),
        ("time,A|20:00,0|0:00,1", "row 3 .* past midnight", "time,A|20:00,0|24:00,1"),
        ("time,A|0:00,0|1:00,1|Total,1", "row 4 .* not h:mm", "time,A|0:00,0|1:00,1"),
        ("ZT0,ZT6,#|0,1,7|1,1,8", "mostly times.*'gene'", "ZT0,ZT6,gene|0,1,A|1,1,8"),
        ("A,B|0,1", "no two consecutive", "A|0|1"),
        ("time,A", "no measurements", "time,A|0,0|1,1"),
        ("gene|A|B", "only the column 'gene'", "gene,0,1|A,0,1"),
        ("", "empty", "A|0|1"),
    ],
)
def test_faults_in_the_file_are_named(read, table, advice, corrected):
    with pytest.raises(ValueError, match=advice):
        read(lines(table))
    assert bits(read(lines(corrected)))["A"] == "01"


def test_one_error_names_all_that_is_wrong(read):
    table = lines("Zeit,A,note,total,treated|2,7.5,x,3,0|0,0.5,y,9,1")
    with pytest.raises(ValueError, match=r"(?s)control=.*'total'.*binarize=.*'note'.*time="):
        read(table)
    data = read(table, control="A", binarize="mean", time="Zeit", ignore=["note", "total"])
    assert (bits(data), data.actions.tolist()) == ({"A": "01"}, [1])


def test_columns_with_one_fault_share_a_line(read):
    with pytest.raises(ValueError, match=r"^'1-Mar', '2-Sep': the name is a date[^\n]*$"):
        read(lines("time,1-Mar,2-Sep|0,0,1|1,1,1"))


def test_empty_and_flat_genes(read):
    with pytest.warns(MeasurementWarning, match="no values are left out: B, D$"):
        data = read(lines("gene,0,1,2|A,0,1,1|B,null,null,null|C,1,0,1|D,null,null,null"))
    assert bits(data) == {"A": "011", "C": "101"}
    with pytest.warns(MeasurementWarning, match="always off: GAPDH$"):
        data = read(lines("t,GAPDH,A|0,15.01,1.2|1,15.02,9.1|2,14.99,8.7"), binarize="two-means")
    assert bits(data) == {"GAPDH": "000", "A": "011"}


def test_the_result_shows_what_was_understood(read):
    data = read(lines("gene,0h_a,2h_a,0h_b,2h_b|<b>,1,2,8,9|B,0,1,1,0"), binarize="two-means")
    assert repr(data).splitlines()[1:] == [
        "2 replicates: a, b",
        "2 times: 0, 2",
        "genes: <b> (on above 5), B (0 or 1)",
    ]
    assert "&lt;b&gt;" in data._repr_html_()
    assert (list(data.replicates), data.times.tolist()) == (list("aabb"), [0, 2, 0, 2])
    assert repr(data.head(1)) == "Trajectories(1 time course, 1 step, 2 genes, untreated)"


def test_a_list_of_files_holds_a_replicate_in_each(tmp_path):
    (first := tmp_path / "a.csv").write_text(lines("time,A,B|0,1,0|60min,2,1"), "utf-8")
    (second := tmp_path / "b.tsv.gz").write_bytes(gzip.compress(b"time\tB\tA\n1h\t1\t9\n0\t1\t8"))
    data = pbn.read_trajectories([first, second], binarize="two-means")
    assert bits(data) == {"A": "00 11", "B": "01 11"}
    with pytest.raises(ValueError, match=r"differ in \['B'\]"):
        pbn.read_trajectories([first, pd.DataFrame({"time": [0, 1], "A": [0, 1]})])
    second.write_bytes(second.read_bytes()[:20])
    with pytest.raises(ValueError, match=r"cannot read b\.tsv\.gz"):
        pbn.read_trajectories([first, second])


def test_thousands_of_columns(read):
    levels = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 7000))).add_prefix("g")
    data = read(levels.rename_axis("time").to_csv(), binarize="mean")
    assert (data.states == (levels > levels.mean())).all(axis=None)


@pytest.mark.parametrize("in_rows", [False, True])
@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
def test_thousands_of_genes_in_replicates(read, in_rows, style):
    samples = pd.MultiIndex.from_product([range(15), ["1.1", "1.10"]], names=["time", "replicate"])
    levels = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 1200)), samples).add_prefix("g")
    data = read((levels.T if in_rows else levels).to_csv(**style), binarize="mean")
    assert (data.states == (levels > levels.mean()).sort_index(level=1)).all(axis=None)
    assert data.n_trajectories == 2


@pytest.mark.parametrize(
    ("content", "message", "expected"),
    [
        ("time,A\n0,0\n1,1\n2,NA\n3,1\n4,0\n", "first in row 4", [[0, 1], [1, 0]]),
        ("Gene1,Gene2\nNA,1\n0,1\n1,1\n", "there: Gene1 had .* row 2", [[1, 3]]),
        ("A\n0\n1\n\n1\n0\n\n", "1 time point left out", [[0, 1], [1, 0]]),
        ("time,A\n0,0\n1,1\n5,0\n", "unevenly spaced: steps run from 1 to 4", [[0, 1, 0]]),
        ("t,rep,A\n0,1,0\n1,1,1\n2,1,0\n0,2,1\n2,2,1\n", "1 in all", [[0, 1, 0], [1], [1]]),
        (
            "t,rep,A\n0,1,0\n1,1,1\n3,1,0\n0,2,1\n2,2,1\n3,2,0\n",
            "2 in all",
            [[0, 1], [0], [1], [1, 0]],
        ),
    ],
)
def test_cuts_and_uneven_steps_are_reported(read, content, message, expected):
    with pytest.warns(MeasurementWarning, match=message):
        data = read(content)
    assert courses(data) == expected


def test_options(read):
    assert courses(read("time,A\n0,0\n1,1\n5,0\n6,0\n", max_step=1)) == [[0, 1], [0, 0]]
    with pytest.raises(ValueError, match="encoding="):
        read(CLEAN.encode("utf-16"))
    assert courses(read("a,b\nA,B\n0,1\n1,1\n", header_row=2)) == [[1, 3]]
    assert courses(read(CLEAN.encode("utf-16"), encoding="utf-16")) == courses(read(CLEAN))
    assert courses(read("t;A\n0;1,234\n1;987\n", decimal=",", binarize="mean")) == [[0, 1]]
    assert courses(read("h,A,note\n1,0,x\n0,1,y\n", time="H", ignore="note")) == [[1, 0]]
    assert courses(read("A,7157,B\n0,1,1\n1,0,1\n", genes=["7157", "A"])) == [[2, 1]]
    assert courses(read(",early,late\nA,0,1\nB,1,1\n", layout="rows", time=False)) == [[1, 3]]
    assert courses(read("gene,2h,0h\nA,0,1\nB,1,1\n")) == [[3, 1]]


def test_zeros_and_ones_are_not_binarised_again():
    frame = pd.DataFrame({"A": [1, 1, 1], "B": [1, 1, 0], "C": [0.1, 0.2, 5]})
    assert courses(pbn.read_trajectories(frame, binarize="median", time=False)) == [[6, 6, 5]]


def test_joined_frames_are_not_one_course():
    frame = pd.DataFrame({"A": [0, 1]})
    assert bits(pbn.read_trajectories(pd.concat([frame, frame]))) == {"A": "01 01"}


def test_workbooks(tmp_path):
    path, data = (
        tmp_path / "data.xlsx",
        pbn.simulate(pbn.three_gene_pbn(), 4, n_trajectories=3, rng=0),
    )
    with pd.ExcelWriter(path) as writer:
        data.to_frame().to_excel(writer, sheet_name="merged", startrow=2, startcol=1)
        pd.DataFrame({datetime.date(2024, 9, 2): [0, 1]}).to_excel(writer, sheet_name="dated")
    assert courses(pbn.read_trajectories(path, sheet="merged")) == courses(data)
    for sheet, message in [(None, "sheet="), ("dated", "is a date")]:
        with pytest.raises(ValueError, match=message):
            pbn.read_trajectories(path, sheet=sheet)


def test_durations_and_decimal_commas_in_frames_and_workbooks(tmp_path):
    frame = pd.DataFrame(
        {"time": pd.to_timedelta([0, 12, 24, 36], "h"), "A": [0.5, 7.25, 7, "0,25"]}
    )
    for style in ("h:mm", "[h]:mm"):
        book = openpyxl.Workbook()
        for row in [("time", "A"), *zip([0, 0.5, 1, 1.5], frame.A, strict=True)]:
            book.active.append(row)
        for cell in book.active["A"]:
            cell.number_format = style
        book.save(path := tmp_path / "data.xlsx")
        for source in (frame, frame.set_index("time").T, path):
            data = pbn.read_trajectories(source, binarize="two-means", decimal=",")
            assert (bits(data), data.times.tolist()) == ({"A": "0110"}, [0, 12, 24, 36])
            assert data.thresholds["A"] == 3.75


@pytest.mark.parametrize("dtype", [complex, object])
def test_a_complex_level_is_refused(dtype):
    frame = pd.DataFrame({"time": [0, 1, 2], "A": pd.Series([0, 1 + 2j, 1], dtype=dtype)})
    with pytest.raises(ValueError, match="'A', no number"):
        pbn.read_trajectories(frame)


def test_durations_under_another_name_need_time():
    frame = pd.DataFrame({"elapsed": pd.to_timedelta([24, 0, 12], "h"), "A": [0, 1, 1]})
    with pytest.raises(ValueError, match="'elapsed', no number"):
        pbn.read_trajectories(frame)
    for source in (frame, frame.T):
        layout = "columns" if source is frame else "rows"
        data = pbn.read_trajectories(source, time="elapsed", layout=layout)
        assert (bits(data), data.times.tolist()) == ({"A": "110"}, [0, 12, 24])


def test_a_small_file_takes_little_memory(read):
    read(CLEAN)
    tracemalloc.start()
    read(CLEAN)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


def test_limits(read, monkeypatch):
    with pytest.raises(ValueError, match="over the limit of 100,000"):
        read("," * 100_000 + "A")
    monkeypatch.setattr("pbnlib.io.tables.MAX_TEXT_BYTES", 10)
    with pytest.raises(ValueError, match="over the limit"):
        read(CLEAN)


@given(
    lengths=st.lists(st.integers(1, 5), min_size=0, max_size=12),
    genes=st.permutations(["NF-κB", "NA", "a, b"]),
    form=st.sampled_from(["frame", "shuffled", "transposed", ",", ";", "\t"]),
)
def test_a_frame_of_trajectories_reads_back(tmp_path_factory, lengths, genes, form):
    rng, lengths = np.random.default_rng(lengths), [*lengths, 3]
    states = [rng.integers(2, size=(n, 3)) for n in lengths]
    data = pbn.Trajectories(
        states, genes, [rng.integers(4, size=n - 1) for n in lengths], genes[:2]
    )
    frame = data.to_frame()
    source = {
        "frame": frame,
        "shuffled": frame.sample(frac=1, random_state=0),
        "transposed": frame.T,
    }
    if form not in source:
        source[form] = tmp_path_factory.mktemp("frame") / "data.csv"
        frame.to_csv(source[form], sep=form)
    back = pbn.read_trajectories(source[form], control=genes[:2])
    assert (back.genes, back.control, courses(back)) == (data.genes, data.control, courses(data))
    assert back.actions.tolist() == data.actions.tolist()


def test_published_time_courses(corpus):
    yeast = corpus / "timecourse" / "yeast_spellman_4x14.csv"
    levels = pd.read_csv(yeast, index_col=0).T
    assert (pbn.read_trajectories(yeast, binarize="mean").states == (levels > levels.mean())).all(
        axis=None
    )
    with pytest.warns(MeasurementWarning, match="from 2 to 24"):
        data = pbn.read_trajectories(corpus / "timecourse" / "tcell34.csv", binarize="mean")
    assert (data.n_trajectories, data.n_steps, len(data.genes)) == (34, 306, 58)


def read_lines(tmp_path, lines, **options):
    (path := tmp_path / "table.csv").write_text(lines.replace("/", "\n"), "utf-8")
    return pbn.read_trajectories(path, **options)


@pytest.mark.parametrize("name", ["Timestamp", "Hour (h)", "t (min)", "time-point", "hrs", "week"])
def test_other_usual_time_headers_order_the_rows(tmp_path, name):
    data = read_lines(tmp_path, f"{name},A/2,0.1/0,3/1,3.1", binarize="two-means")
    assert (data.genes, data.states.ravel().tolist()) == (("A",), [1, 1, 0])


@pytest.mark.parametrize("name", ["Rep #", "rep_id", "BioRep"])
def test_other_usual_replicate_headers_separate_the_courses(tmp_path, name):
    assert read_lines(tmp_path, f"{name},A/1,0/1,1/2,1/2,0").n_trajectories == 2


@pytest.mark.parametrize(
    ("name", "options", "sizes"),
    [
        ("dream4_restarting_time.tsv", {}, (10, 10, 21)),
        ("echo_dotted_replicates.csv", {"genes": ["Sample 1", "Sample 2"]}, (2, 3, 24)),
        (
            "grnsight_repeated_times.xlsx",
            {"sheet": "wt_log2_expression", "genes": ["ASH1"], "replicate": True},
            (1, 5, 3),
        ),
    ],
)
def test_published_tables(corpus, name, options, sizes):
    warnings.simplefilter("ignore", MeasurementWarning)
    data = pbn.read_trajectories(corpus / "tables" / name, binarize="two-means", **options)
    assert (len(data.genes), len(set(data.replicates)), len(set(data.times))) == sizes


@pytest.mark.parametrize("form", ["frame", "transposed", "csv", "rows.csv", "xlsx", "long"])
def test_a_table_keeps_its_scheme_and_takes_mixed_modes(tmp_path, form):
    mode, states = {"A": "on", "In": "off"}, np.random.default_rng(0).integers(2, size=(2, 3, 2))
    data = pbn.Trajectories(
        states, ["In", "A"], [[1, 2], [3, 0]], ["In", "A"], mode, "asynchronous", ["In"]
    )
    frame, source = data.to_frame(), tmp_path / f"data.{form}"
    long = frame.melt(var_name="gene", ignore_index=False)
    frames = {"frame": frame, "transposed": frame.T, "long": long}
    if form not in frames:
        {"csv": frame.to_csv, "rows.csv": frame.T.to_csv, "xlsx": frame.to_excel}[form](source)
    inputs = () if form in ("frame", "transposed") else "In"
    back = pbn.read_trajectories(
        frames.get(form, source), control=["In", "A"], mode=mode, inputs=inputs
    )
    assert (back.update, back.inputs, back.mode) == ("asynchronous", ("In",), ("off", "on"))
    assert (courses(back), back.actions.tolist()) == (courses(data), [1, 2, 3, 0])
    with pytest.raises(ValueError, match="these data are asynchronous"):
        pbn.infer_from_time_courses(back.head(3))
