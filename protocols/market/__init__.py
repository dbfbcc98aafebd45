"""The market's rules: the ready queue, bids, payments, and the schemes that learn from them."""
