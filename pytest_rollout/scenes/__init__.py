"""Where a policy acts: the Scene contract, Genesis, and the pick-and-place task."""
