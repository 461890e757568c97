// The split of PETs among groups that leaves the busiest PET with the least work. Private to this folder.
#pragma once

#include "analyze/coupled/groups.h"

// Sets `limiting`, `saving_ns`, each group's `better_count`, and the members' `bounds`.
void split_pets(struct heap *heap, struct pet_groups *groups);
