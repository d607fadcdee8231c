"""Offline jobs: clustering, KNN labelling, semantic space construction, evaluation and tuning."""
