# From the `io` node, whenever something has changed. Inputs are in the order of the rig file.
float64[] levels  # of every input; NaN while unknown
uint16[] inputs  # with the next two, each new reading
float64[] times_s  # on the rig's clock
float64[] values
string[] outputs_on
bool port_lost
int64 failed_trial  # one whose output has just not come on, or -1
