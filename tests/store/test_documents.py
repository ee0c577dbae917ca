from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef.store.documents import Documents

PIECES = st.sampled_from(["/", ".", "..", "%", "%-", "%+", "2E", "\\", "é", "\ud800", "x" * 99])
KEYS = st.lists(PIECES, max_size=7).map("".join)


class Listed(set):
    def keys(self, folder):
        return (place for place in self if place.startswith(folder))


@given(st.sets(KEYS, max_size=5), KEYS)
def test_every_key_has_a_safe_place_of_its_own(keys, prefix):
    blobs = Listed()
    documents = Documents(blobs, "", "aside/", lambda path: "/" in path)
    blobs.update(map(documents.place, keys))
    names = [name for place in blobs for name in place.split("/")]
    assert all(0 < len(name.encode("ascii")) < 256 and name[0] != "." for name in names)
    assert documents.keys("") == sorted(keys)
    assert documents.keys(prefix) == sorted(key for key in keys if key.startswith(prefix))
