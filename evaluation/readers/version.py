"""The version of the readers' output."""

# Increment it when the same file gives other episodes, so that they supersede the stored ones.
READER_VERSION = 1
