"""Estimators that follow scikit-learn's conventions. Import them from `patrec`."""
