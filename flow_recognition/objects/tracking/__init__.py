"""Detection, association, sequential Bayes, the offline API."""
