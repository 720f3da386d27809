import os
import shutil

import numpy as np
import pytest

from cellcomb.io import identity
from cellcomb.io.identity import identify


@pytest.fixture
def large(tmp_path, monkeypatch):
    for name, size in ("WHOLE_BYTES", 1000), ("SAMPLED_BYTES", 200), ("SAMPLE_BYTES", 10):
        monkeypatch.setattr(identity, name, size)
    (path := tmp_path / "large").write_bytes(np.random.default_rng(0).bytes(10_000))
    return path


def test_a_small_file_is_known_by_its_content_and_the_options(tmp_path):
    for name, text in ("a", "cells"), ("b", "cells"), ("c", "cellz"):
        (tmp_path / name).write_text(text)
    a, b, c = (tmp_path / name for name in "abc")
    assert identify([a]) == identify([b])
    digests = [*identify([a]), *identify([c]), *identify([a], "rows"), *identify([a, c]), *identify([c, a])]
    assert len(set(digests)) == len(digests)


def test_a_large_file_keeps_its_identity_when_copied(large):
    assert identify([large])[0] == identify([large.with_name(shutil.copy(large, large.with_name("copy")).name)])[0]


def test_an_edit_between_the_samples_changes_the_fingerprint(large):
    before, content = identify([large]), large.read_bytes()
    large.write_bytes(content[:77] + b"edit" + content[81:])
    os.utime(large, (1, 1))
    assert identify([large])[0] == before[0]
    assert identify([large])[1] != before[1]


def test_a_folder_is_known_by_its_files_but_not_by_its_name_or_litter(tmp_path):
    (tmp_path / "a/inner").mkdir(parents=True)
    (tmp_path / "a/inner/0").write_text("cells")
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b")
    (copy / ".DS_Store").write_text("view")
    assert identify([copy]) == identify([tmp_path / "a"])
    (copy / "inner/0").rename(copy / "inner/1")
    assert identify([copy]) != identify([tmp_path / "a"])
