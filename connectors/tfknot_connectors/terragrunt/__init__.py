"""Reads Terragrunt units without running Terragrunt, or anything that a unit would run."""
