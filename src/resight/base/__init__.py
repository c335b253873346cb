"""What every layer needs: errors, safe files, progress and parallel work."""
