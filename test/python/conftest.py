import pytest

import convops


@pytest.fixture(autouse=True)
def own_db(tmp_path, monkeypatch):
    monkeypatch.setenv("CONVOPS_DB", str(tmp_path / "db.jsonl"))
    convops.clear_cache()
