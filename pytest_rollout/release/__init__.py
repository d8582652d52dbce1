"""Running releases: their history, routes, ledger and backtests."""
