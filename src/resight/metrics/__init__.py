"""Ranking scores, re-ranking, clustering and thresholds: arrays in, numbers out."""
