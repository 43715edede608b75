from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dovf import InputError
from dovf.data import Clip, read_collection
from dovf.data.protocol import Protocol
from dovf.data.splitting import draw_split, grouped_folds, source_groups


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def labels(clips):
    return {clip.name: clip.label for clip in clips}


def test_class_folders(tmp_path):
    videos = {"走路/a (1) [x]&.v2.MP4": "走路", "Run/-a.avi": "Run", "jump/deep/-a.avi": "jump"}
    clutter = ["Run/._a.avi", "Run/notes.txt", "__MACOSX/Run/a.avi", ".trash/a.avi"]
    collection = read_collection(touch(tmp_path / "my clips", *videos, *clutter, "loose.mov"))
    assert labels(collection.clips) == videos | {"loose.mov": None}
    assert collection.classes == ["jump", "Run", "走路"]
    assert not collection.splits


def test_linked_folders_are_followed_once(tmp_path):
    touch(tmp_path, "data/a/1.mp4", "elsewhere/2.mp4")
    (tmp_path / "data/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/a/loop").symlink_to(tmp_path / "data")
    assert labels(read_collection(tmp_path / "data").clips) == {"a/1.mp4": "a", "b/2.mp4": "b"}


def test_role_folders(tmp_path):
    touch(tmp_path, "Train/a/1.mp4", "Train/b/1.mp4", "val/a/2.mp4")
    (split,) = read_collection(tmp_path).splits
    assert (len(split.train), labels(split.test), split.val) == (2, {"val/a/2.mp4": "a"}, [])
    (split,) = read_collection(touch(tmp_path, "test/b/3.mp4")).splits
    assert (labels(split.val), labels(split.test)) == ({"val/a/2.mp4": "a"}, {"test/b/3.mp4": "b"})


def test_train_can_be_a_class(tmp_path):
    collection = read_collection(touch(tmp_path, "train/day/1.mp4", "bus/night/1.mp4"))
    assert collection.classes == ["bus", "train"]


@pytest.mark.parametrize(
    "layout", ["{role}_set/{label}/1.mp4", "{label}/{role}/1.mp4", "{role}/{label}/deep/1.mp4"]
)
def test_other_layouts_of_a_split(tmp_path, layout):
    names = [layout.format(role=role, label=label) for role in ("train", "eval") for label in "ab"]
    (split,) = read_collection(touch(tmp_path, *names)).splits
    assert labels(split.test) == dict(zip(names[2:], "ab", strict=True))


def test_folders_beside_train(tmp_path):
    touch(tmp_path, "train/a/1.mp4", "train/b/1.mp4", "unlabelled/1.mp4")
    assert read_collection(tmp_path).classes == ["a", "b"]
    with pytest.raises(InputError, match="'train' and 'later' could be classes or parts"):
        read_collection(touch(tmp_path, "later/a/1.mp4"))


CLEAN = "path,label,split,group\nv/a.mp4,01,train,x\nv/b c.mp4,1,train,\nv/c.mp4,01,test,y\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("/", "\\"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("path,label", "Path , LABEL").replace("train", " Train"),
        "Video,,,\n,,,\n" + CLEAN.replace("x\n", "x\n,,,\n\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("v/a.mp4", '"./v/a.mp4"'),
        CLEAN + CLEAN,
        CLEAN.replace("split", "subset"),
        CLEAN.replace("path,label", "File name,Class"),
    ],
)
def test_manifests_as_people_save_them(tmp_path, text):
    touch(tmp_path, "v/a.mp4", "v/b c.mp4", "v/c.mp4")
    (tmp_path / "list.csv").write_bytes(text.encode())
    collection = read_collection(tmp_path / "list.csv")
    assert [(clip.name, clip.label, clip.group) for clip in collection.clips] == [
        ("v/a.mp4", "01", "x"),
        ("v/b c.mp4", "1", None),
        ("v/c.mp4", "01", "y"),
    ]
    assert labels(collection.splits[0].test) == {"v/c.mp4": "01"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a.mp4,x\n", "no header row"),
        (b"path,label\n", "lists no videos"),
        (b"path,label\na.mp4,x\na.mp4,y\n", "Line 3 .* again, but not as line 2"),
        (b"path,label\na.mp4,x,y\n", "Line 2 .* more cells"),
        (b"path,label\na.mp4,run\nb.mp4,Run\n", "both 'Run' and 'run'"),
        (b"path,label\n,x\n", "Line 2 .* no path"),
        (b"path,label,split\na.mp4,x,trian\n", "Line 2 .* 'trian'"),
        (b'path,label\n"a.mp4,x\n', "not valid CSV"),
        (b"path,label\nb.mp4,x\n", "No video .* exists"),
        (b"path,label\na.mp4,caf\xe9\n", "not UTF-8"),
    ],
)
def test_ambiguous_manifests(tmp_path, content, message):
    (touch(tmp_path, "a.mp4") / "list.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_collection(tmp_path / "list.csv")


def test_absent_videos_are_counted(tmp_path):
    (touch(tmp_path, "a.mp4") / "list.csv").write_text("path,label\na.mp4,x\nb.mp4,y\n")
    collection = read_collection(tmp_path / "list.csv")
    assert (len(collection.clips), collection.n_absent) == (1, 1)


def test_ucf101_lists(tmp_path):
    touch(tmp_path / "v", "Handstand/v_HandStand_g08_c01.avi", "v_Archery_g01_c01.mp4", "x/y.avi")
    lists = touch(tmp_path / "lists", "readme.txt")
    (lists / "classInd.txt").write_bytes(b"1 Handstand\r\n2 Biking\r\n3 Archery\r\n")
    (lists / "trainlist01.txt").write_bytes(
        b"Handstand/v_HandStand_g08_c01.avi 1\r\nBiking/b.avi 2\r\n"
    )
    (lists / "testlist01.txt").write_bytes(b"Archery/v_Archery_g01_c01.avi\r\n")
    collection = read_collection(tmp_path / "v", lists)
    assert collection.classes == ["Handstand", "Archery"]
    assert labels(collection.splits[0].test) == {"v_Archery_g01_c01.mp4": "Archery"}
    assert (collection.n_absent, collection.n_unlisted) == (1, 1)
    (lists / "testlist01.txt").write_bytes(b"\r\n")
    with pytest.raises(InputError, match=r"testlist01\.txt is empty"):
        read_collection(tmp_path / "v", lists)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("ucf101", [(186, 78), (189, 75), (189, 75)]), ("hmdb51", [(205, 75), (131, 71), (133, 75)])],
)
def test_official_lists(real_data, name, sizes):
    collection = read_collection(real_data / name / "videos", real_data / name / "splits")
    assert [(len(split.train), len(split.test)) for split in collection.splits] == sizes
    assert all(clip.label == clip.path.parent.name for clip in collection.clips)


def test_whole_hmdb51_lists(real_data, tmp_path):
    for file in real_data.glob("hmdb51/splits/*_test_split1.txt"):
        label = file.name.removesuffix("_test_split1.txt")
        touch(tmp_path / label, *(line.split()[0] for line in file.read_text().splitlines()))
    collection = read_collection(tmp_path, real_data / "hmdb51/splits")
    assert [(len(split.train), len(split.test)) for split in collection.splits] == [
        (3570, 1530)
    ] * 3


def clip(name, label="a", group=None):
    return Clip(Path(name), name, label, group)


def test_sources():
    clips = [
        clip("v_Run_g01_c01.avi"),
        clip("v_Run_g01_c02.avi"),
        clip("v_Run_g02_c01.avi"),
        clip("Film_2_kick_ball_f_cm_np1_le_med_0.avi", "kick_ball"),
        clip("Film_2_run_u_nm_np2_fr_goo_7.avi", "run"),
        clip("copy.avi", group="day 1"),
        clip("other.avi", group="day 1"),
    ]
    groups = source_groups(clips, {clips[2]: "same bytes", clips[5]: "same bytes"})
    assert list(groups.values()) == [0, 0, 1, 2, 2, 1, 1]
    people = [clip("ido_run.mp4"), clip("eli_run.mp4"), clip("ido_walk.mp4")]
    assert list(source_groups(people, {}, "^([a-z]+)_").values()) == [0, 1, 0]
    with pytest.raises(InputError, match="matches no name"):
        source_groups(people, {}, r"\d\d")


@given(
    st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 9)), min_size=1), st.integers(0, 9)
)
def test_folds_keep_sources_whole_and_train_every_class(rows, seed):
    clips = [clip(str(i), label, str(group)) for i, (label, group) in enumerate(rows)]
    for train, held_out in grouped_folds(clips, source_groups(clips, {}), 4, seed):
        assert sorted([*train, *held_out]) == list(range(len(clips)))
        assert {clips[i].group for i in train}.isdisjoint(clips[i].group for i in held_out)
        assert {clips[i].label for i in train} == {label for label, _ in rows}


def test_drawn_split_is_stratified_and_seeded():
    clips = [clip(str(i), "big" if i < 40 else "small") for i in range(48)]
    groups = source_groups(clips, {})
    split = draw_split(clips, groups, 4, seed=0)
    assert Counter(clip.label for clip in split.test) == {"big": 10, "small": 2}
    assert split == draw_split(clips, groups, 4, seed=0) != draw_split(clips, groups, 4, seed=1)


def test_folders_from_other_systems(tmp_path):
    clutter = ["b.mp4.part", "b.mp4.crdownload", "a.MOV:Zone.Identifier", "Thumbs.db", "a.LRV"]
    live_photos = ["IMG_0001.JPG", "IMG_0002.JPG", "IMG_0001.HEIC", "IMG_0001.MOV"]
    touch(tmp_path / "cafe\u0301", *clutter, *live_photos, ".DS_Store", "@eaDir/a.mp4")
    touch(tmp_path, "#recycle/a.mp4", "lost+found/a.mp4", "tea/MOV001.MOD")
    (tmp_path / "tea/loop.mp4").symlink_to("loop.mp4")
    assert labels(read_collection(tmp_path).clips) == {
        "cafe\u0301/IMG_0001.MOV": "café",
        "tea/MOV001.MOD": "tea",
        "tea/loop.mp4": "tea",
    }


def test_manifest_from_another_system(tmp_path):
    names = ["cafe\u0301/e\u0301.mp4", "Clips/A.MP4", "~b.mp4"]
    text = "path\ncafé/é.mp4\nclips\\a.mp4\n~b.mp4\nclips/twin.mp4\n"
    (touch(tmp_path, *names, "Clips/Twin.mp4", "Clips/TWIN.mp4") / "a.csv").write_text(
        text, "utf-8"
    )
    collection = read_collection(tmp_path / "a.csv")
    assert [clip.path for clip in collection.clips] == [tmp_path / name for name in names]


@pytest.mark.parametrize("twin", ["push_ups", "Push Ups", "pushups", "push\u2013ups", "push-ups."])
def test_a_class_spelt_two_ways(tmp_path, twin):
    protocol = Protocol(str(touch(tmp_path, "train/push-ups/a.mp4", f"test/{twin}/b.mp4")))
    # Extraction needs no labels, so it takes both.
    assert len(protocol.collection().clips) == 2
    with pytest.raises(InputError, match="spell a class one way"):
        protocol.labelled_clips(protocol.collection())


def test_marks_that_tell_classes_apart(tmp_path):
    classes = ["-1", "1", "1-5", "1.5", "15", "A", "A-", "C", "C#", "C++", "yes", "yes?"]
    protocol = Protocol(str(touch(tmp_path, *(f"{c}/a.mp4" for c in classes))))
    assert [clip.label for clip in protocol.labelled_clips(protocol.collection())] == classes
