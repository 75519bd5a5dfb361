"""One public function for each command. Every front end calls these."""
