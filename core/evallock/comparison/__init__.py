"""Two sets of scores, side by side: what flipped, and whether it is more than noise."""
