"""A span's attributes, which hold data as JSON text or flattened into numbered keys."""

from typing import Any

from pytest_uaef.adapters.values import Data, as_dict, as_list, decoded, first

# OpenInference wraps each item of a flattened list in one of these.
_ITEM_WRAPPERS = ("message", "message_content", "tool_call", "tool")


class Attributes(dict[str, Any]):
    """They do not change once they are made."""

    def __init__(self, values: Data) -> None:
        super().__init__(values)
        self._data: Data = {}
        # A span may have hundreds of keys, and has none under most prefixes.
        self._keys = "\0" + "\0".join(values)

    def data(self, *keys: str) -> Any:
        """The first of these that holds a value, with its JSON parsed, once."""
        for key in keys:
            if (value := self.get(key)) is not None:
                if key not in self._data:
                    self._data[key] = decoded(value)
                return self._data[key]
        return None

    def has(self, prefix: str) -> bool:
        return "\0" + prefix in self._keys

    def under(self, prefix: str) -> Data:
        """Those that start with a prefix, by the rest of their keys."""
        if not self.has(prefix):
            return {}
        size = len(prefix)
        return {key[size:]: value for key, value in self.items() if key.startswith(prefix)}

    def listed(self, prefix: str) -> list[Any]:
        """The list that keys such as `PREFIX0.message.role` were made from."""
        tree: Data = {}
        for path, value in self.under(prefix).items():
            *folders, leaf = path.split(".")
            node = tree
            for folder in folders:
                if not isinstance(node.get(folder), dict):
                    node[folder] = {}
                node = node[folder]
            node[leaf] = value
        return as_list(_as_lists(tree)) if tree else []


def _as_lists(node: Any) -> Any:
    if not isinstance(node, dict) or not node:
        return node
    if not all(key.isdecimal() for key in node):
        return {key: _as_lists(value) for key, value in node.items()}
    items = [_as_lists(node[key]) for key in sorted(node, key=int)]
    return [first(as_dict(item), *_ITEM_WRAPPERS) or item for item in items]
