"""Uses huggingface_hub on the server and the cache that TestWithHuggingFacesClient names in the environment."""

import sys
import unittest
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import constants, errors

NAME = "acme/tiny"
check = unittest.TestCase()


def download() -> None:
    """Holds the test's server to what the real client expects of the Hub."""
    with check.assertRaises(errors.RepositoryNotFoundError):
        hub.model_info(NAME, revision="main", token=False)
    with check.assertRaises(errors.RevisionNotFoundError):
        hub.hf_hub_download(NAME, "config.json", revision="v9")
    with check.assertRaises(errors.EntryNotFoundError):
        hub.hf_hub_download(NAME, "absent.json")
    hub.snapshot_download(NAME)


def read(commit: str, *files: str) -> None:
    """Finds these files in the cache with no network, and then adds the rest."""
    folder = Path(hub.snapshot_download(NAME, allow_patterns=list(files), local_files_only=True))
    check.assertEqual(folder.name, commit)
    for file in files:
        check.assertTrue(Path(hub.hf_hub_download(NAME, file, local_files_only=True)).samefile(folder / file))
    cache = hub.scan_cache_dir()
    check.assertEqual(cache.warnings, [])
    (repo,) = cache.repos
    check.assertEqual((repo.repo_id, repo.nb_files, repo.refs["main"].commit_hash), (NAME, len(files), commit))
    check.assertEqual(Path(hub.snapshot_download(NAME)), folder)


if __name__ == "__main__":
    check.assertTrue(constants.ENDPOINT.startswith("http://127.0.0.1:"), "HF_ENDPOINT must be the test's server")
    if sys.argv[1] == "download":
        download()
    else:
        read(*sys.argv[2:])
