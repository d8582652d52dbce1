"""What a run and its verdict look like to people and to CI systems."""
