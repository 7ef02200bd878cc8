"""HumanEval-X and HumanEvalPack: their problems as cases, and their samples as replies."""
