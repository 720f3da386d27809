import gzip
import io
import shutil
import tarfile
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from cellcomb.errors import CellcombError
from cellcomb.io.imported import members, mtx_import
from tests.io.imported_files import (
    CELLS,
    COUNTS,
    GENES,
    TABLE,
    barcodes,
    damaged,
    labels,
    opened,
    values,
    write,
    write_mtx,
)

BANNER = "%%MatrixMarket matrix coordinate real general\n"


def assert_is_the_sample(dataset):
    np.testing.assert_array_equal(values(dataset), COUNTS)
    assert (list(dataset.cell_names()), list(dataset.assay().features.names)) == (CELLS, GENES)


def compress(path):
    write(path.with_name(path.name + ".gz"), gzip.compress(path.read_bytes()))
    path.unlink()


@pytest.mark.parametrize("gzipped", [[], ["matrix.mtx"], ["matrix.mtx", "barcodes.tsv", "features.tsv"]])
def test_plain_gzipped_and_mixed_folders_agree(tmp_path, gzipped):
    folder = write_mtx(tmp_path / "sample")
    for name in gzipped:
        compress(folder / name)
    write(folder / "._matrix.mtx", b"\x00\x05\x16\x07")
    assert_is_the_sample(opened(folder))
    assert opened(folder).identity == opened(next(folder.glob("matrix*"))).identity


@pytest.mark.parametrize("form", ["tar", "gztar", "xztar", "zip"])
def test_an_archive_reads_as_its_folder(tmp_path, form):
    write(write_mtx(tmp_path / "in" / "sample") / "._barcodes.tsv", b"\x00\x05")
    assert_is_the_sample(opened(tmp_path / shutil.make_archive(tmp_path / "sample", form, tmp_path / "in")))


def test_a_zipped_table_is_read(tmp_path):
    TABLE.to_csv(tmp_path / "counts.csv.zip")
    assert_is_the_sample(opened(tmp_path / "counts.csv.zip"))


@given(st.integers(0, 1000), st.booleans())
def test_entries_in_any_order_and_repeated_give_scipys_matrix(tmp_path_factory, seed, by_cell):
    random, path = np.random.default_rng(seed), tmp_path_factory.mktemp("m") / "a.mtx"
    entries = sparse.coo_array((random.integers(1, 9, 150) / 2, random.integers(0, [[30], [7]], (2, 150))), (40, 7))
    scipy.io.mmwrite(path, entries if by_cell else entries.T)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mtx_import, "LINES_PER_BATCH", 8)
        patch.setattr(mtx_import, "ENTRIES_PER_RUN", 16)
        dataset = opened(path, rows="cells" if by_cell else "features")
        np.testing.assert_array_equal(values(dataset), entries.toarray())


def test_dense_and_pattern_matrices_are_read(tmp_path):
    folder = write_mtx(tmp_path / "sample")
    scipy.io.mmwrite(folder / "matrix.mtx", COUNTS.T)
    assert_is_the_sample(opened(folder))
    scipy.io.mmwrite(folder / "matrix.mtx", sparse.coo_array(COUNTS.T), field="pattern")
    np.testing.assert_array_equal(values(opened(folder)), COUNTS > 0)


def test_antibodies_are_kept_apart_and_genes_are_the_default(tmp_path):
    dataset = opened(write_mtx(tmp_path / "sample", types=["Antibody Capture"] * 2 + ["Gene Expression"] * 4))
    np.testing.assert_array_equal(values(dataset), COUNTS[:, 2:])
    np.testing.assert_array_equal(values(dataset, "Antibody Capture"), COUNTS[:, :2])
    assert [assay.modality for assay in dataset.assays] == ["protein", "rna", "other"]


def test_lists_with_headers_and_cells_in_rows_are_read(tmp_path):
    scipy.io.mmwrite(tmp_path / "count_matrix.mtx", sparse.coo_array(COUNTS))
    pd.DataFrame({"x": GENES}, range(1, 7)).to_csv(tmp_path / "all_genes.csv")
    pd.DataFrame({"donor": ["a", "b"] * 10, "barcode": CELLS}).to_csv(tmp_path / "cell_metadata.csv", index=False)
    dataset = opened(tmp_path / "count_matrix.mtx")
    assert_is_the_sample(dataset)
    assert labels(dataset, "donor")[:2] == ["a", "b"]


def test_prefixed_matrices_are_samples(tmp_path):
    write_mtx(tmp_path / "geo", prefix="GSM1_")
    dataset = opened(write_mtx(tmp_path / "geo", COUNTS[:9], barcodes(9), prefix="GSM10_"))
    np.testing.assert_array_equal(values(dataset), np.vstack([COUNTS[:9], COUNTS]))
    assert labels(dataset, "sample") == ["GSM10"] * 9 + ["GSM1"] * 20


def test_filtered_cells_are_preferred_and_other_choices_are_the_users(tmp_path):
    write_mtx(tmp_path / "outs" / "raw_feature_bc_matrix", COUNTS + 1)
    write_mtx(tmp_path / "outs" / "filtered_feature_bc_matrix")
    assert_is_the_sample(opened(tmp_path / "outs"))
    write_mtx(tmp_path / "outs" / "introns")
    with pytest.raises(CellcombError, match="several matrices"):
        opened(tmp_path / "outs")


def test_without_lists_the_orientation_is_asked_for(tmp_path):
    with pytest.raises(CellcombError, match="--rows"):
        opened(write(tmp_path / "a.mtx", BANNER + "2 3 1\n1 1 5\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BANNER + "6 20 2\n1 1 5\n7 1 5\n", "Line 4 .*'7 1 5'"),
        (BANNER + "6 20 1\n0 1 5\n", "counted from 1"),
        (BANNER + "6 20 2\n1 1 5\n2 1", "Line 4"),
        (BANNER + "6 20 2\n1 1 5\n", "cut off"),
        (BANNER + "6 20 1\n1 1 5\n2 1 5\n", "has more"),
        (BANNER + "6 21 1\n1 1 5\n", "barcodes.tsv lists 20"),
        (BANNER + f"6 {10**12} 1\n1 1 5\n", "100,000,000"),
        (BANNER + f"6 20 {10**17}\n1 1 5\n", "of disk"),
        (BANNER.replace("general", "symmetric") + "6 6 0\n", "symmetric"),
        ("<html>", "%%MatrixMarket"),
    ],
)
def test_a_faulty_matrix_is_refused_with_its_cause(tmp_path, text, message):
    folder = write_mtx(tmp_path / "sample")
    write(folder / "matrix.mtx", text)
    with pytest.raises(CellcombError, match=message):
        opened(folder)


def test_names_in_an_archive_never_become_paths(tmp_path):
    folder = write_mtx(tmp_path / "sample")
    with tarfile.open(tmp_path / "a.tar", "w") as tar, zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        for file in folder.iterdir():
            tar.add(file, f"../../outside/{file.name}")
            zipped.writestr(f"../../outside/{file.name}", file.read_bytes())
    assert_is_the_sample(opened(tmp_path / "a.tar"))
    assert_is_the_sample(opened(tmp_path / "a.zip"))
    assert not list(tmp_path.rglob("outside"))


def test_links_are_not_followed(tmp_path):
    folder, elsewhere = write_mtx(tmp_path / "sample"), write_mtx(tmp_path / "elsewhere")
    (folder / "barcodes.tsv").unlink()
    try:
        (folder / "barcodes.tsv").symlink_to(elsewhere / "barcodes.tsv")
    except OSError:
        pytest.skip("This user may not make links")
    for path in (folder, folder / "matrix.mtx", tmp_path / shutil.make_archive(tmp_path / "a", "tar", folder)):
        with pytest.raises(CellcombError, match=r"link.*not followed"):
            opened(path)


@pytest.mark.parametrize(("limit", "message"), [("MOST_MEMBERS", "over 2 files"), ("MOST_UNPACKED_BYTES", "unpacks")])
def test_an_archive_beyond_the_limits_is_refused(tmp_path, monkeypatch, limit, message):
    archive = shutil.make_archive(tmp_path / "a", "zip", write_mtx(tmp_path / "sample"))
    monkeypatch.setattr(members, limit, 2)
    with pytest.raises(CellcombError, match=message):
        opened(tmp_path / archive)


def packed(folder, suffix):
    buffer = io.BytesIO()
    if suffix == ".zip":
        with zipfile.ZipFile(buffer, "w") as archive:
            for file in sorted(folder.iterdir()):
                archive.writestr(zipfile.ZipInfo(file.name), file.read_bytes(), zipfile.ZIP_DEFLATED)
        return buffer.getvalue()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for file in sorted(folder.iterdir()):
            entry = tarfile.TarInfo(file.name)
            entry.size = file.stat().st_size
            archive.addfile(entry, io.BytesIO(file.read_bytes()))
    return gzip.compress(buffer.getvalue(), mtime=0)


@settings(max_examples=100)
@given(st.data(), st.sampled_from([".tar.gz", ".zip"]))
def test_a_damaged_archive_is_refused_or_right(tmp_path_factory, data, suffix):
    folder = write_mtx(tmp_path_factory.mktemp("m") / "sample")
    with suppress(CellcombError):
        dataset = opened(write(folder.with_name("a" + suffix), data.draw(damaged(packed(folder, suffix)))))
        assert dataset is None or np.array_equal(values(dataset), COUNTS)


@settings(max_examples=100)
@given(st.data(), st.sampled_from(["matrix.mtx", "barcodes.tsv", "features.tsv"]))
def test_a_damaged_folder_is_refused_or_keeps_its_shape(tmp_path_factory, data, name):
    folder = write_mtx(tmp_path_factory.mktemp("m") / "sample")
    write(folder / name, data.draw(damaged((folder / name).read_bytes())))
    with suppress(CellcombError):
        dataset = opened(folder)
        assert values(dataset, dataset.assays[-1].name).shape == COUNTS.shape


def test_spellings_of_a_feature_type_are_one_type(tmp_path):
    assert_is_the_sample(opened(write_mtx(tmp_path / "sample", types=["Gene Expression", "gene\u00a0expression"] * 3)))


def test_opening_a_list_points_to_its_matrix(tmp_path):
    with pytest.raises(CellcombError, match=r"Open matrix\.mtx"):
        opened(write_mtx(tmp_path / "sample") / "features.tsv")
