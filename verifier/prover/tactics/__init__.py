"""The search for a proof. None of this is trusted: the kernel checks each step that it proposes."""
