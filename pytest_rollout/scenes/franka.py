"""The Franka Panda that Genesis ships, and the table it stands on. Metres and radians."""

MODEL = "xml/franka_emika_panda/panda.xml"
JOINTS = (*(f"panda_joint{n}" for n in range(1, 8)), "panda_finger_joint1", "panda_finger_joint2")
HOME = (0.0, -0.3, 0.0, -2.0, 0.0, 1.7, 0.79, 0.04, 0.04)
STIFFNESS = (4500, 4500, 3500, 3500, 2000, 2000, 2000, 100, 100)
DAMPING = tuple(stiffness / 10 for stiffness in STIFFNESS)
FORCE_LIMITS = (87, 87, 87, 87, 12, 12, 12, 100, 100)

TABLE_TOP = 0.75
TABLE_CENTRE = (0.35, 0.0)
TABLE_SIZE = (1.20, 0.80, 0.05)
TABLE_COLOUR = (0.62, 0.47, 0.35)
BASE = (-0.10, 0.0, TABLE_TOP)
