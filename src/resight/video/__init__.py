"""From video files to tracks of people."""
