"""What acts in a scene: the Policy contract, LeRobot checkpoints and their audit."""
