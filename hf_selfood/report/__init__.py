"""Figures laid out for people: tables for the terminal, and self-contained HTML pages."""
