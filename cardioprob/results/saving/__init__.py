"""The saved format, as docs/saving.md describes it. `models.serialization` has `load`."""
