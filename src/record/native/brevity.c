#include "record/native/brevity.h"

#include "base/arith.h"

// The need for the fast event is judged over a window. A command's first one is short.
enum { WINDOW_NS = 500000000, FIRST_WINDOW_NS = 100000000 };

void brevity_init(struct brevity *brevity, int64_t period_ns, int64_t least_period_ns, bool is_command, int64_t now_ns)
{
    int64_t ratio = max_i64(period_ns / least_period_ns, 1);
    *brevity = (struct brevity){.period_ns = period_ns,
                                .ratio = ratio,
                                .is_fast = is_command && ratio > 1,
                                .switched_ns = now_ns,
                                .window_end_ns = now_ns + FIRST_WINDOW_NS,
                                .random = (uint64_t)now_ns};
}

void brevity_give_up(struct brevity *brevity) { brevity->ratio = 1; }

void brevity_note_period(struct brevity *brevity) { brevity->sampled_ns += brevity->period_ns; }

// Samples are read a little after they were taken, so some are from before the last switch.
static bool was_fast_at(const struct brevity *brevity, int64_t time_ns)
{
    return brevity->ratio > 1 && brevity->is_fast == (time_ns >= brevity->switched_ns);
}

// The one that is kept is drawn by lot, since every so-manieth could fall into step with threads of one length.
bool brevity_keeps(struct brevity *brevity, bool is_fast, int64_t time_ns)
{
    if (is_fast != was_fast_at(brevity, time_ns))
        return false;
    if (!is_fast)
        return true;
    if (!brevity->position) {
        brevity->random = brevity->random * 6364136223846793005 + 1442695040888963407;
        brevity->chosen = (int64_t)((brevity->random >> 24) % (uint64_t)brevity->ratio);
    }
    bool is_chosen = brevity->position == brevity->chosen;
    brevity->position = (brevity->position + 1) % brevity->ratio;
    return is_chosen;
}

int64_t brevity_count_lost(struct brevity *brevity, int64_t kernel_count)
{
    if (!brevity->is_fast)
        return kernel_count;
    int64_t count = brevity->lost_remainder + kernel_count;
    brevity->lost_remainder = count % brevity->ratio;
    return count / brevity->ratio;
}

// A thread's lifetime is all that we know of its CPU time. One that was never sampled has used less than a period.
void brevity_note_end(struct brevity *brevity, int64_t born_ns, int64_t ended_ns, bool was_sampled)
{
    int64_t lifetime_ns = ended_ns - born_ns;
    brevity->tails_ns += min_i64(lifetime_ns, brevity->period_ns / 2);
    if (!was_sampled && (brevity->ratio == 1 || was_fast_at(brevity, born_ns))) {
        brevity->missed_count++;
        brevity->missed_ns += min_i64(lifetime_ns, brevity->period_ns / brevity->ratio / 2);
    }
}

// It goes fast as soon as a tenth of the time is at stake, and back when a whole window had half of that. In a
// virtual machine the fast event can itself cost the process a tenth.
bool brevity_decide(struct brevity *brevity, int64_t now_ns)
{
    bool was_fast = brevity->is_fast, is_window_over = now_ns >= brevity->window_end_ns;
    if (brevity->ratio == 1)
        brevity->is_fast = false;
    else if (!was_fast)
        brevity->is_fast = brevity->tails_ns > max_i64(brevity->sampled_ns / 10, brevity->period_ns / 2);
    else if (is_window_over)
        brevity->is_fast = brevity->tails_ns > brevity->sampled_ns / 20;
    if (brevity->is_fast != was_fast)
        brevity->switched_ns = now_ns;
    if (brevity->is_fast != was_fast || is_window_over) {
        brevity->window_end_ns = now_ns + WINDOW_NS;
        brevity->sampled_ns = brevity->tails_ns = 0;
    }
    return brevity->is_fast != was_fast;
}
