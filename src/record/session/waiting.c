// Advises --wall when a recording of CPU time has few samples because the program mostly waited. To record it for
// longer would say no more about why it is slow.
#include "base/arith.h"
#include "base/machine.h"
#include "record/session/session.h"

static bool may_need_advice(const struct session *session)
{
    enum { ENOUGH_SAMPLES = 1000 };
    return session->config.trigger == ON_CPU && !session->config.gil_only && !session->native_failure &&
           session->counts.taken < ENOUGH_SAMPLES;
}

// On a busy machine, a program that only computes is mostly off the CPU too.
void session_note_waiting(struct session *session)
{
    if (!may_need_advice(session))
        return;
    session->pulse_count++;
    VEC_EACH (target, &session->targets) {
        struct proc_stat stat;
        if (proc_read_stat((*target)->pid, (*target)->pid, &stat) && stat.state == 'R') {
            session->ready_count++;
            return;
        }
    }
}

void session_remark_on_waiting(struct session *session)
{
    enum { LEAST_PULSES = 8, LEAST_PERIODS = 10 };
    const struct sample_counts *counts = &session->counts;
    int64_t period_ns = session->config.period_ns;
    int64_t elapsed_ns = min_i64(machine_now_ns(), session->end_ns) - session->begin_ns;
    // A recording without a sample has a message of its own.
    if (!may_need_advice(session) || !counts->taken || session->pulse_count < LEAST_PULSES ||
        elapsed_ns < LEAST_PERIODS * period_ns)
        return;
    int64_t sampled_ns = (counts->taken + counts->lost + session->perf.unfollowed_count) * period_ns;
    int64_t busy_ns = max_i64(sampled_ns + session->perf.fast_rate.missed_ns, session->python_used_ns);
    if (busy_ns < elapsed_ns / 2 && session->ready_count < session->pulse_count / 2)
        session_warn(session,
                     "the program was off the CPU for most of the %.1f s, and that time was not sampled; record with "
                     "--wall to see where it waits",
                     (double)elapsed_ns / SECOND_NS);
}
