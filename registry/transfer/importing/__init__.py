"""Publishing items into a registry, without undoing what was changed there since the last import.

For each item, `importer` finds its entry (`matching`), publishes its content (`versions`), and then updates
its labels, withdrawal and details (`metadata`). `baselines` remembers what each source gave the last time.
"""

from registry.transfer.importing.importer import import_items

__all__ = ["import_items"]
