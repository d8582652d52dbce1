"""Choosing among candidates for one task, and splitting its episodes to test the choice.

Outcomes are (candidates, episodes). Counts have the candidates along their last axis, and may have
another axis before it, to judge many splits at once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pytest_rollout.stats.paired import mcnemar
from pytest_rollout.stats.search import Numbers
from pytest_rollout.stats.unpaired import Counts, fisher


class Contest(NamedTuple):
    """Every candidate against the incumbent, on some of a task's episodes."""

    counts: Counts
    flips: Numbers | None
    """The episodes on which each disagrees with the incumbent. None unless they are paired."""
    incumbent: int

    @property
    def rates(self) -> Numbers:
        return self.counts.successes / np.maximum(self.counts.episodes, 1)

    @property
    def advantages(self) -> Numbers:
        rates = self.rates
        return rates - rates[..., [self.incumbent]]

    @property
    def variances(self) -> Numbers:
        """Of the advantages."""
        episodes, rates = np.maximum(self.counts.episodes, 1), self.rates
        if self.flips is not None:
            return np.maximum(self.flips / episodes - self.advantages**2, 0) / episodes
        own = rates * (1 - rates) / episodes
        return (own + own[..., [self.incumbent]]) * (np.arange(own.shape[-1]) != self.incumbent)

    @property
    def leader(self) -> Numbers:
        """The incumbent wins a tie."""
        advantages = self.advantages
        return np.where(advantages.max(-1) > 0, advantages.argmax(-1), self.incumbent)

    @property
    def p_value(self) -> Numbers:
        """Exact and one-sided, that the leader beats the incumbent: McNemar's or Fisher's."""
        leader = self.leader
        old = Counts(*(each[..., self.incumbent] for each in self.counts))
        new = Counts(*(of_chosen(each, leader) for each in self.counts))
        if self.flips is not None:
            flips, lead = of_chosen(self.flips, leader), new.successes - old.successes
            return mcnemar((flips + lead) / 2, (flips - lead) / 2)
        # Fisher's test is slow, and splits give the same few tables again and again.
        tables, which = np.unique(np.vstack([*new, *old]), axis=1, return_inverse=True)
        episodes = np.maximum(tables[1::2], 1)
        p_values = fisher(Counts(tables[0], episodes[0]), Counts(tables[2], episodes[1]))
        return p_values[which].reshape(leader.shape)

    def choice(self, alpha: float) -> Numbers:
        """Any of the challengers could have been the lucky one, so they share alpha."""
        challengers = self.counts.episodes.shape[-1] - 1
        return np.where(self.p_value <= alpha / challengers, self.leader, self.incumbent)


@dataclass(frozen=True)
class Outcomes:
    won: Numbers
    ran: Numbers
    """Candidates need not have run the same episodes."""
    block: Numbers
    """Each episode's, as a number."""
    paired: bool

    def contest(self, incumbent: int, among: Numbers | None = None) -> Contest:
        """On all episodes, or on each row of the mask `among`."""
        mask = _packed(np.ones(len(self.block), bool) if among is None else among)[..., None, :]

        def count(table: Numbers) -> Numbers:
            return np.bitwise_count(mask & _packed(table)).sum(-1, dtype=int)

        flips = count(self.won != self.won[incumbent]) if self.paired else None
        return Contest(Counts(count(self.won), count(self.ran)), flips, incumbent)

    def rates_by_block(self, candidate: int) -> Numbers:
        won, ran = (np.bincount(self.block, table[candidate]) for table in (self.won, self.ran))
        return won / ran

    def halves(self, rng: np.random.Generator, splits: int) -> Numbers:
        """Masks, as (splits, episodes), that each take half of every block.

        An episode is on the same side for all candidates, so even starts that they share without
        saying so cannot leak from one half to the other.
        """
        order = np.argsort(self._strata + rng.random((splits, len(self.block))))
        alternate = np.add.outer(rng.integers(2, size=splits), np.arange(len(self.block))) % 2
        masks = np.empty(order.shape, bool)
        np.put_along_axis(masks, order, alternate, axis=1)
        return masks

    @cached_property
    def _strata(self) -> Numbers:
        return np.unique(np.vstack([self.block, self.ran]), axis=1, return_inverse=True)[1]


def _packed(table: Numbers) -> Numbers:
    """64 episodes to a word. A matrix product would start BLAS's threads, which cost far more."""
    octets = np.packbits(table, axis=-1)
    padding = np.zeros((*octets.shape[:-1], -octets.shape[-1] % 8), np.uint8)
    return np.concatenate([octets, padding], axis=-1).view(np.uint64)


def of_chosen(values: Numbers, chosen: Numbers) -> Numbers:
    return np.take_along_axis(values, np.expand_dims(chosen, -1), -1)[..., 0]
