"""The coordinator's kernels for a round: the offers that go out, and the awards made from the bids.

A round offers several jobs of each world, and then makes only those awards that would be the same with one
round per job. `look_ahead` and `idle_only` do so for the two rules by which jobs come up. Both rely on bids
that only rise as the nodes fill up. A scheme's own prices may fall too, and so may bids under set-ups; awards
may clash on a resource. Such rounds offer one job per world.

The auctioneer uses either module in the same way. So both have `new_state`, `open_queues`, `make_offers` and
`make_awards`, with the same parameters, even where one of them needs fewer.
"""
