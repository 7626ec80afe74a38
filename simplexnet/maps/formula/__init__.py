"""A formula as text, and as a program that gives values, derivatives and enclosures of both.

Start with `parser.py`.
"""
