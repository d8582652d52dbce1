"""Other tools' files in, run records out."""

from pytest_rollout.readers.choosing import ARMS as ARMS
from pytest_rollout.readers.choosing import choose as choose
from pytest_rollout.readers.choosing import read_arms as read_arms
from pytest_rollout.readers.paths import read as read
from pytest_rollout.readers.reading import Reading as Reading
