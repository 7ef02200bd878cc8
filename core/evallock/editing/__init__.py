"""What an editor needs of a project, with no word of any protocol."""
