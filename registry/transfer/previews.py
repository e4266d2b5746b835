from registry.transfer.importing.previews import new_preview as new_preview
