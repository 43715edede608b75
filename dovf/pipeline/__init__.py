"""Recipes, runs and the saved predictor."""
