from django.dispatch import Signal

# Sent inside the transaction, with `run` (under its new name) and `old_name`.
run_renamed = Signal()
