"""A real archive or data folder goes in whole. Every file is used, or is named with the reason why not."""

import re

import pytest

from monitor import Refusal, analyze
from monitor.intake.uploads import Upload, read_paths
from monitor.watcher import Watcher
from tests.intake.read.support import as_bytes, sources_of, workbook, zipped
from tests.support import protocol

TRIALS = {"where": {"congruent": 1}, "measures": {"x": {"mean": "rt"}}}
DATA = {f"p{i}.csv": f"\ufeffid,congruent,rt,\np{i},1,0.{i},\n" for i in (1, 2)}
BESIDE = {
    "p1.log": ("1.20 \tEXP \tNew trial: congruent 1\n1.35 \tDATA \tKeypress: rt was 0.5 on that one\n", "no data|kind"),
    "p2.log": ("1.2\tEXP\tid\n1.3\tEXP\tp2\n", "kind"),
    "p1.csv.bak": (DATA["p1.csv"], "kind"),
    "notes.docx": (zipped({"word/document.xml": "<a/>"}), "kind|not a table"),
    "p1_trials.csv": ("congruent,n,rt_mean,rt_raw,,order\n1,2,0.5,0.4,0.6,0\n\nextraInfo\nid,p1\n", "summary"),
    "summary.csv": ("congruent,rt\n1,0.5\n", "no column 'id'"),
    "conditions.xlsx": (workbook([["word", "congruent"], ["red", 1]]), "no column 'id'"),
    "codebook.csv": ("column,meaning\nid,Participant\nrt,Reaction time\n", "list of the columns"),
    "README.txt": ("The rt is in seconds\nAsk the lab manager if you need any more than that\n", "no data"),
    "settings.json": ("[1, 2]", "no data"),
    "p9.csv": ("\ufeff", "empty"),
    "eprime.txt": ("*** Header Start ***\r\n".encode("utf-16"), "E-Prime log"),
    "p1.psydat": (b"\x80\x04\0", "kind|not a table"),
    "p1.xyz": (b"\1\0\0\2", "kind|not a table"),
}


@pytest.mark.parametrize("name", BESIDE)
@pytest.mark.parametrize("pack", [dict, lambda files: {"data.zip": zipped(files)}], ids=["selected", "zipped"])
def test_what_lies_beside_the_data_is_passed_over_and_named(name, pack):
    content, reason = BESIDE[name]
    sources = sources_of(pack({name: content} | DATA), TRIALS)
    assert [file.name for file in sources.files] == list(DATA)
    [note] = sources.notes
    assert re.fullmatch(f"Passed over, as .*({reason}).*: {name}.", note)


def test_a_summary_is_no_participant_where_files_are_ids():
    sources = sources_of(DATA | {"p1_trials.csv": BESIDE["p1_trials.csv"][0]}, TRIALS | {"id": "@file"})
    assert [file.name for file in sources.files] == list(DATA)


def test_a_participants_file_that_lacks_only_the_id_is_not_passed_over():
    sources = sources_of(DATA | {"p3.csv": "subject,congruent,rt\np3,1,0.3\n"}, TRIALS)
    assert [file.name for file in sources.files] == [*DATA, "p3.csv"]


@pytest.mark.parametrize("rows", ["p3,1,0.3,\np3,0,0.4,\n", "p3,congruent,0.3,\np3,incongruent,0.4,\n"])
@pytest.mark.parametrize("id_", ["id", "@file"])
def test_one_file_with_no_header_among_others_is_refused(rows, id_):
    with pytest.raises(Refusal, match=r"p3\.csv: it has no header"):
        sources_of({"data.zip": zipped(DATA | {"p3.csv": rows})}, TRIALS | {"id": id_})


def test_a_damaged_data_file_refuses_the_batch_whatever_its_suffix():
    files = {"p1.out": "id\tx\np1\t1\n", "p2.out": "id\tx\np2\t1\t2\n"}
    with pytest.raises(Refusal, match=r"p2\.out, row 2"):
        sources_of({"data.zip": zipped(files)})


def test_logs_are_data_if_nothing_else_is():
    assert len(sources_of({"p1.log": "id\tx\np1\t1\n", "p2.log": "id\tx\np2\t1\n"}).files) == 2


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_zip_with_two_different_files_of_one_name_is_refused():
    with pytest.raises(Refusal, match=r"two different files called 'a/p1\.csv'"):
        sources_of({"data.zip": zipped({"a/p1.csv": "id,x\np1,1\n", "a\\p1.csv": "id,x\np2,2\n"})})


def test_a_file_with_only_a_header_is_named():
    sources = sources_of(DATA | {"p3.csv": "id,congruent,rt\n"}, TRIALS)
    assert [len(file.rows) for file in sources.files] == [1, 1, 0]
    assert sources.notes == ["No rows under the header: p3.csv."]


def test_with_no_data_at_all_each_file_says_what_it_is():
    with pytest.raises(Refusal, match=r"(?s)E-Prime log.*p9\.csv: it is empty"):
        sources_of({"data.zip": zipped({name: BESIDE[name][0] for name in ("eprime.txt", "p9.csv")})})
    with pytest.raises(Refusal, match=r"No file holds.*photo\.png"):
        sources_of({"data.zip": zipped({"photo.png": b"\0"})})
    with pytest.raises(Refusal, match=r"write\.csv"):
        sources_of({"data.rds": b"\x1f\x8b\x08\0"})


def test_a_jatos_archive_goes_in_whole():
    def path(run, name="data.txt"):
        return f"study_result_{run}/comp-result_{run}/{name}"

    archive = {
        path(1): '[{"rt": 1}, {"rt": 2}]',
        path(1, "files/copy.csv"): "rt\n1\n2\n",
        path(1, "files/voice.webm"): b"\x1aE\xdf\xa3",
        path(1, "files/drawing.json"): '{"rt": [1, ',
        path(2): '[{"rt": 3},\n{"rt": 4},\n',
        path(3): '[{"rt": 5}, {"rt": 6.',
        path(4): "",
        path(5): "[]",
        path(6): '[{"rt',
        path(7): '"rt","key"\r\n"7","a"\r\n"8","b',
        "metadata.json": '{"rt": 9}',
    }
    sources = sources_of({"results.zip": zipped(archive)}, {"id": "@file", "measures": {"x": {"mean": "rt"}}})
    assert sources.tables[0].columns["rt"].to_list() == ["1", "2", "3", "4", "5", "7"]
    assert [name for name in archive if name not in " ".join(sources.notes)] == [path(1)]


def test_a_folder_gives_text_files_of_any_suffix_but_no_copies_or_recordings(tmp_path):
    files = {"p1.out": b"id x\np1 1\n", "p1.bak": b"id x\np1 1\n", "p1.out~": b"id x\np1 1\n", "p1.cnt": bytes(99)}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert [upload.name for upload in read_paths([tmp_path]) if upload.data] == ["p1.out"]


def test_a_watched_folder_goes_in_whole_and_names_what_gave_no_rows(quick_lab, tmp_path):
    class Here:
        def send(self, upload):
            receipt = quick_lab.send([upload], unattended=True)
            return " ".join(receipt.notes), receipt.head

        def fingerprint(self):
            return "any"

    files = {name: BESIDE[name][0] for name in ("p1.log", "p1_trials.csv", "p9.csv", "p1.psydat", "p1.xyz")}
    files |= DATA | {"p3.out": "id congruent rt\np3 1 0.3\n", "p4.txt": '[{"id": "p4", "congruent": 1, "rt": 1}, {"i'}
    (folder := tmp_path / "data").mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(as_bytes(content))
    quick_lab.create(protocol(TRIALS))
    said = []
    assert Watcher(folder, tmp_path / "memory.json", Here(), said.append, 0).scan() == 0
    assert quick_lab.result()["n"] == analyze(protocol(TRIALS), folder).hypotheses[0].n == 4
    assert "p9.csv: Passed over, as empty: p9.csv." in said
    assert "p1_trials.csv: Passed over, as a summary of other files: p1_trials.csv." in said
    with pytest.raises(Refusal, match="Passed over, as empty"):
        analyze(protocol(TRIALS), [Upload("p9.csv", b" ", swept_up=True)])
