from registry.transfer.importing.matching import name_for as name_for
