"""Parsers for Bash and PowerShell commands."""
