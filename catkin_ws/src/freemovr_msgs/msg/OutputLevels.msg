# On /clock only: what a simulated animal can sense, once the experiment has had this frame.
int64 frame
string[] names  # the outputs that are on, and `sound` while one plays
float64[] levels
