"""The shipped bank of negatives, and the verifier that is trained against it."""

import numpy as np
import pytest

from flow_recognition.events.training.negative_bank import (
    UNNAMED_GROUP,
    find_matching_groups,
    load_negative_bank,
    load_pretrained_encoder,
    train_verifier,
)


@pytest.fixture(scope="module")
def bank():
    return load_negative_bank()


@pytest.fixture(scope="module")
def group(bank):
    """The first named group."""
    return int(bank.groups[bank.groups != UNNAMED_GROUP][0])


def test_bank_has_embeddings_of_pretrained_encoder(bank):
    assert bank.embeddings.shape == (len(bank.groups), load_pretrained_encoder().embedding_size)


def test_group_that_shows_trained_event_matches(bank, group):
    embeddings = bank.embeddings[bank.groups == group].astype(np.float16)
    motion_indices = np.zeros(len(embeddings), np.int64)
    assert find_matching_groups(bank, embeddings, motion_indices, np.random.default_rng(0)) == [group]


def test_unnamed_group_never_matches(bank):
    embeddings = bank.embeddings[bank.groups == UNNAMED_GROUP].astype(np.float16)
    motion_indices = np.zeros(len(embeddings), np.int64)
    assert find_matching_groups(bank, embeddings, motion_indices, np.random.default_rng(0)) == []


@pytest.mark.slow
def test_verifier_accepts_unseen_examples_of_event_and_rejects_negatives(bank, group):
    embeddings = bank.embeddings[bank.groups == group]
    training_embeddings = embeddings[:20].repeat(100, axis=0).astype(np.float16)
    verifier = train_verifier(training_embeddings, np.zeros(len(training_embeddings), np.int64), seed=0)
    assert verifier(embeddings[20:])[:, 1].mean() > 0.85
    assert verifier(bank.embeddings[bank.groups == UNNAMED_GROUP])[:, 1].mean() < 0.15
