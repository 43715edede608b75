"""The papers' networks, and the checkpoints that other projects publish for them."""
