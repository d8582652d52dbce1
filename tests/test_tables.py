"""Spreadsheets and JSON Lines, as people save them."""

import csv
import io
import json
import zipfile

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from results import counts, log, rollout, write

from pytest_rollout import SetupError, read

pytestmark = pytest.mark.usefixtures("here")
ROWS = [
    (version, task, 1000 + seed, success)
    for version, tasks in {"v1": ("110", "100"), "v2": ("111", "000")}.items()
    for task, outcomes in zip(("café", "stack, tall"), tasks, strict=True)
    for seed, success in enumerate(bit == "1" for bit in outcomes)
]
HEADER = ("version", "task", "seed", "success")
CLEAN = {
    "v1": {"café": (2, 3), "stack, tall": (1, 3)},
    "v2": {"café": (3, 3), "stack, tall": (0, 3)},
}
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def refusal(content, name="t.csv", **options):
    with pytest.raises(SetupError) as raised:
        counts(write(name, content), **options)
    return str(raised.value)


@in_one_folder
@given(
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    words=st.sampled_from([("0", "1"), ("FALSE", "TRUE"), ("no", "Yes"), ("0,0", "1,0")]),
    header=st.sampled_from([HEADER, ("Model", "Skill", "Env Seed", " Success (0/1) ")]),
    title=st.sampled_from([[], [["Results; final, v2"], []], [["Date", "1 May", "", ""]]]),
    empty=st.sampled_from([None, [], ["", "", "", ""]]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_table_reads_alike_however_it_was_saved(
    separator, encoding, newline, words, header, title, empty, quoting
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting)
    writer.writerows([*title, header])
    for *labels, success in ROWS:
        writer.writerows([[*labels, words[success]], *([] if empty is None else [empty])])
    path = write("t.csv", text.getvalue().encode(encoding))
    assert counts(path) == CLEAN
    assert read(path)["v2"].episodes["seed"].tolist() == [1000, 1001, 1002] * 2
    assert not read(path)["v2"].gaps


def test_a_workbook_with_a_title_merged_cells_and_a_sheet_of_notes():
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Trials")
    for row in [["Week 12"], [], HEADER, *ROWS]:
        sheet.append(row)
    sheet.merge_cells("A4:A9")
    book.save("t.xlsx")
    assert counts("t.xlsx") == CLEAN
    book.copy_worksheet(sheet)
    book.save("t.xlsx")
    assert "--sheet" in rollout("summary", "t.xlsx").stdout
    assert counts("t.xlsx", sheet="Trials") == CLEAN
    assert "Trials Copy/v2" in counts("t.xlsx", sheet=["Trials", "Trials Copy"])


def test_json_lines_and_json_lists():
    records = [
        {"model": v, "task": t, "seed": s, "info": {"is_success": ok}} for v, t, s, ok in ROWS
    ]
    assert counts(write("t.jsonl", "\r\n\r\n".join(map(json.dumps, records)))) == CLEAN
    assert counts(write("t.json", records)) == CLEAN
    assert counts(write("t.json", {"note": "x", "episodes": records})) == CLEAN
    assert "line 3" in refusal('{"success": 1}\n{"success": 0}\n{"succ', "t.jsonl")


@pytest.mark.parametrize(
    "text",
    [
        "task,trials,successes\na,50,45\nb,40,10\nOverall,90,55\n",
        "task,trials,successes\nTOTAL,90,55\na,50,45\nb,40,10\n",
        "task,n,success\na,50,45\nb,40,10\nAverage,45,27.5\n",
        "task;episodes;success rate\na;50;0,9\nb;40;0,25\nmean;;0,575\n",
        "task,episodes,Success (%)\na,50,90\nb,40,25\n",
        "task,episodes,success\na,50,90.0%\nb,40,25%\n",
        "task,success,episodes\na,0.9,50\nb,0.25,40\n",
        "task,seed,success,trials\na,0,45,50\nb,0,10,40\n",
        "task,day,n,successes\na,Mon,50,45\nb,Mon,20,5\nb,Tue,20,5\n",
        "task,successes,failures\na,45,5\nb,10,30\n",
        "task,result\na,45/50\nb,10 of 40\nAll tasks,55/90\n",
        "task,seed,trials,successes\na,0,25,20\na,1,25,25\nb,0,40,10\n",
        "task,trials,successes\na,50,45\nb,40,10\n\nExported on Monday\n",
    ],
)
def test_counts_in_each_usual_form(text):
    assert counts(write("t.csv", text)) == {"t": {"a": (45, 50), "b": (10, 40)}}
    assert not read("t.csv")["t"].gaps


def test_counts_under_an_unknown_heading_stay_apart():
    found = counts(write("t.csv", "lighting,n,successes\ndim,10,2\nbright,10,9\n"))
    assert found == {"t": {"dim": (2, 10), "bright": (9, 10)}}


def test_one_json_object_is_a_count_and_never_an_episode():
    assert counts(write("t.json", {"n_episodes": 20, "success_rate": 0.85})) == {
        "t": {"all": (17, 20)}
    }
    assert "one JSON object" in refusal({"evaluated": 100, "solved": True}, "t.json")


def test_each_version_can_have_its_total():
    text = "model,task,n,k\nA,x,10,9\nA,y,10,5\nA,Total,20,14\nB,x,10,1\nB,y,10,2\nB,Total,20,3\n"
    assert counts(write("t.csv", text)) == {
        "A": {"x": (9, 10), "y": (5, 10)},
        "B": {"x": (1, 10), "y": (2, 10)},
    }


def test_a_total_among_episodes_is_left_out_and_a_task_called_all_is_not():
    text = "trial,task,success\n1,all,1\n2,all,0\n3,all,1\n4,b,1\nTotal,,3\n"
    assert counts(write("t.csv", text)) == {"t": {"all": (2, 3), "b": (1, 1)}}
    assert "Left out as a total: row 6" in rollout("summary", "t.csv").stdout


def test_a_number_of_episodes_on_each_row_is_not_a_count():
    assert counts(write("t.csv", "n_episodes,success\n3,1\n3,0\n3,1\n")) == {"t": {"all": (2, 3)}}


def test_versions_side_by_side():
    write("t.csv", "task,seed,old,new\na,1,1,0\na,2,1,1\n")
    found = counts("t.csv", columns={"success": ["old", "new"]})
    assert found == {"old": {"a": (2, 2)}, "new": {"a": (1, 2)}}


def test_columns_side_by_side_are_tasks_if_the_rows_are_versions():
    write("t.csv", "model,pick,place\nv1,45/50,40/50\nv2,20/50,45/50\n")
    assert counts("t.csv", columns={"success": ["pick", "place"]})["v2"] == {
        "pick": (20, 50),
        "place": (45, 50),
    }


def test_each_column_of_successes_has_its_own_episodes():
    write("t.csv", "task,a,a_n,b,b_n\nx,45,50,48,100\n")
    found = counts("t.csv", columns={"success": ["a", "b"], "episodes": ["a_n", "b_n"]})
    assert found == {"a": {"x": (45, 50)}, "b": {"x": (48, 100)}}


def test_small_counts_and_names_that_begin_like_a_mean():
    text = "task,success,trials\naverage light,1,50\ndim,0,50\n"
    assert counts(write("t.csv", text)) == {"t": {"average light": (1, 50), "dim": (0, 50)}}


def test_the_fields_around_a_list_name_it_and_must_agree_with_it():
    rows = [{"success": True}, {"success": False}]
    assert counts(write("t.json", {"task": "x", "episodes": rows})) == {"t": {"x": (1, 2)}}
    assert counts(write("t.json", {"task": "x", "success": [1, 0]})) == {"t": {"x": (1, 2)}}
    assert "says 9 episodes" in refusal({"overall": {"n_episodes": 9}, "episodes": rows}, "t.json")


def test_unlike_things_are_never_pooled():
    text = "policy,checkpoint,suite,task_id,success\n"
    text += "act,1,s,0,1\nact,2,s,0,0\ndp,1,s,0,1\ndp,1,t,0,0\n"
    assert counts(write("t.csv", text)) == {
        "act/1": {"s/0": (1, 1)},
        "act/2": {"s/0": (0, 1)},
        "dp/1": {"s/0": (1, 1), "t/0": (0, 1)},
    }


def test_codes_are_a_question_until_they_are_named():
    text = "model,code\nA,S\nA,G\nA,s\n"
    assert "--column success=" in refusal(text)
    assert "--success-value" in refusal(text, columns={"success": "code"})
    assert (
        "--allow zero" in read("t.csv", columns={"success": "code"}, success_values=1)["A"].gaps[0]
    )
    named = {"columns": {"success": "code"}, "success_values": "S"}
    assert counts("t.csv", **named) == {"A": {"all": (2, 3)}}


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("task,success\na,\nb,\n", "a blank is not a failure"),
        ("task,success\na,1\na,0.5\n", "row 3: the column success has '0.5'"),
        ("task,success\na,1\n,0\n", "row 3: the column task has nothing"),
        ("task,success\na,1\nb,0,5\n", "row 3, has 3 cells"),
        ('task,success\n"a,1\nb,0\n', "stray quotation mark"),
        ("task,success,solved\na,1,0\n", "both success and solved"),
        ("task,success_rate\na,0.9\n", "not the numbers of episodes"),
        ("task,maps,successes,success_rate\na,5,1,0.2\n", "not the numbers of episodes"),
        ("task,n,success_rate\na,10,0.85\n", "no count of 10 episodes"),
        ("task,n,successes\na,10,11\n", "of only 10 episodes"),
        ("task;n;successes\na;1.000;5\n", "plain digits"),
        ("task,n,successes\na,10,5\nb,10,4\nTotal,20,10\n", "is a total of 10/20"),
        ("task,n,successes\na,10,5\nb,10,4\nΣ,20,9\n", "Is row 4"),
        ("task,n,successes,success_rate\na,10,5,0.9\n", "but counts 5/10"),
        ("task,n,successes\na,99999999999,5\n", "more than 10,000,000 episodes"),
        ("a,b\nx,success\ny,failure\n", "--column success="),
        ("task,success\n", "no rows"),
        ("task,episodes,trials,successes\na,200,100,90\n", "both episodes and trials"),
        ("task,successes,failures,timeouts\na,50,2,48\n", "Are the timeouts"),
        ("task,successes,failures,episodes\na,95,55,100\n", "more than its episodes"),
        ("task,Success rate (%),episodes\na,1,100\n", "a percentage or a fraction"),
        ("task,success\na,0\na,0\ntask,success,seed\na,1,1\n", "row 4, has 3 cells"),
        ("trial,success\n1,1\n2,1\nTotal,2/10\n", "is a total of 2/10"),
        ("model,success_rate,n\na,0.9,10\nb,0.9,10\ncombined,0.2,10\n", "is a total of 2/10"),
        ("trial,result\n1,F\n2,T\n", "--success-value"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_doubt_is_a_question(text, says):
    assert says in refusal(text)


def test_a_blank_outcome_is_named_and_never_counted():
    write("t.csv", log(v1={"a": "1" * 60}, v2={"a": "1" * 60}) + "v2,a,1060,\n")
    assert counts("t.csv")["v2"] == {"a": (60, 60)}
    assert "no outcome for row 122" in rollout("summary", "t.csv").stdout
    assert rollout("release", "t.csv").exit_code == 12
    assert rollout("release", "t.csv", "--allow", "missing").exit_code == 0


def test_a_newest_version_that_is_all_blank_cannot_pass_as_the_one_before():
    write("t.csv", log(v1={"a": "1" * 60}, v2={"a": "1" * 60}) + "v3,a,1000,\nv3,a,1001,\n")
    result = rollout("release", "t.csv", "--allow", "missing")
    assert (result.exit_code, "v3 has no outcome at all" in result.stdout) == (12, True)


@pytest.mark.parametrize("seeds", [True, False])
def test_rows_that_were_pasted_twice_cannot_ship(seeds):
    text = log(seeds, v1={"a": "1" * 30}, v2={"a": "1" * 30})
    result = rollout("release", write("t.csv", text + text))
    assert (result.exit_code, "repeats are not evidence" in result.stdout) == (12, True)


def test_input_past_a_limit_is_refused():
    assert "nests more than 200 deep" in refusal("[" * 100_000, "t.json")
    with write("big.csv", "").open("wb") as file:
        file.truncate(10**9 + 1)
    assert "more than 1,000,000,000 bytes" in rollout("summary", "big.csv").stdout
    with zipfile.ZipFile("t.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", '<dimension ref="A1:XFD1048576"/>')
    assert "cells in one sheet" in rollout("summary", "t.xlsx").stdout


def test_names_cannot_drive_a_terminal():
    printed = rollout("summary", write("t.csv", 'task,success\n"a\x1b[2J\n::error",1\n')).stdout
    assert "a\\x1b[2J ::error" in printed
