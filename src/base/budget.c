// Deadlock is avoided as by wound-wait in databases: an older account drops a younger one, and never the reverse.
#include "base/budget.h"

#include "base/arith.h"
#include "base/machine.h"
#include "base/spill.h"

size_t budget_shared_bytes(size_t limit_bytes) { return min_size(limit_bytes, machine_address_space_bytes() / 2); }

void budget_init(struct budget *budget, size_t limit_bytes)
{
    *budget = (struct budget){
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, limit_bytes, budget_shared_bytes(limit_bytes), 0};
}

void budget_deinit(struct budget *budget)
{
    pthread_cond_destroy(&budget->changed);
    pthread_mutex_destroy(&budget->lock);
}

void account_open(struct account *account, struct budget *budget, size_t age)
{
    pthread_mutex_lock(&budget->lock);
    *account = (struct account){.budget = budget, .next = budget->accounts, .age = age};
    budget->accounts = account;
    pthread_mutex_unlock(&budget->lock);
}

void account_close(struct account *account)
{
    struct budget *budget = account->budget;
    pthread_mutex_lock(&budget->lock);
    struct account **link = &budget->accounts;
    while (*link != account)
        link = &(*link)->next;
    *link = account->next;
    budget->used_bytes -= account->used_bytes;
    account->used_bytes = 0;
    pthread_cond_broadcast(&budget->changed);
    pthread_mutex_unlock(&budget->lock);
}

// Drops the youngest account that holds memory, which may be the one that asks.
static void make_room(struct budget *budget, struct account *asking)
{
    struct account *youngest = asking;
    for (struct account *other = budget->accounts; other; other = other->next)
        if (other->used_bytes && other->age > youngest->age)
            youngest = other;
    if (youngest->state == ACCOUNT_OPEN) {
        youngest->state = ACCOUNT_DROPPED;
        pthread_cond_broadcast(&budget->changed);
    }
}

static bool has_room(const struct budget *budget, const struct account *account, size_t size_bytes)
{
    size_t limit_bytes = budget->limit_bytes;
    if (budget->used_bytes != account->used_bytes) // it is not alone
        limit_bytes = min_size(budget->shared_bytes, limit_bytes - min_size(spill_held_bytes(), limit_bytes));
    return budget->used_bytes <= limit_bytes && size_bytes <= limit_bytes - budget->used_bytes;
}

bool account_charge(struct account *account, size_t size_bytes)
{
    struct budget *budget = account->budget;
    pthread_mutex_lock(&budget->lock);
    while (account->state == ACCOUNT_OPEN && !has_room(budget, account, size_bytes)) {
        if (size_bytes > budget->limit_bytes - account->used_bytes)
            account->state = ACCOUNT_TOO_LARGE;
        else
            make_room(budget, account);
        if (account->state == ACCOUNT_OPEN)
            pthread_cond_wait(&budget->changed, &budget->lock);
    }
    bool granted = account->state == ACCOUNT_OPEN;
    if (granted) {
        account->used_bytes += size_bytes;
        budget->used_bytes += size_bytes;
    }
    pthread_mutex_unlock(&budget->lock);
    return granted;
}

void account_refund(struct account *account, size_t size_bytes)
{
    struct budget *budget = account->budget;
    pthread_mutex_lock(&budget->lock);
    account->used_bytes -= size_bytes;
    budget->used_bytes -= size_bytes;
    pthread_cond_broadcast(&budget->changed);
    pthread_mutex_unlock(&budget->lock);
}
