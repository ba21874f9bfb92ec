"""Labels on the episode clock: proposing, exchanging, carrying and comparing them."""
