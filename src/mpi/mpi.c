// Messages over MPI. Its default handler of errors ends the whole job, which is what we want of any failure.
#include "mpi/join.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

// MPI counts in an int, so a longer message goes in pieces.
#define PIECE_BYTES GIB
enum { TAG_LAST_PIECE, TAG_MORE_PIECES };

struct mpi_transport {
    struct cluster cluster;
    struct heap heap;
    VEC(struct pending_send {
        MPI_Request request;
        char *data;
    }) sends; // on their way
};

static void fail(struct cluster *cluster, const char *reason)
{
    fprintf(stderr, "tracelode: error: rank %zu: %s\n", cluster->rank, reason);
    MPI_Abort(MPI_COMM_WORLD, 1);
    _Exit(1);
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it cannot follow a request into the list of sends
static void send_message(struct cluster *cluster, size_t to, struct bytes message)
{
    struct mpi_transport *transport = (struct mpi_transport *)cluster;
    do {
        size_t size = min_size(message.size, PIECE_BYTES);
        struct pending_send pending = {.data = (char *)heap_text(&transport->heap, (struct bytes){message.data, size})};
        if (!vec_push(&transport->heap, &transport->sends, pending) || heap_failed(&transport->heap))
            fail(cluster, "out of memory");
        message = bytes_after(message, size);
        MPI_Isend(pending.data, (int)size, MPI_BYTE, (int)to, message.size ? TAG_MORE_PIECES : TAG_LAST_PIECE,
                  MPI_COMM_WORLD, &vec_last(&transport->sends)->request);
    } while (message.size);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

static void free_delivered(struct mpi_transport *transport)
{
    size_t left = 0;
    VEC_EACH (pending, &transport->sends) {
        int delivered;
        MPI_Test(&pending->request, &delivered, MPI_STATUS_IGNORE);
        if (delivered)
            heap_free(&transport->heap, pending->data);
        else
            transport->sends.items[left++] = *pending;
    }
    transport->sends.count = left;
}

static bool receive(struct cluster *cluster, size_t *from, struct buffer *message)
{
    free_delivered((struct mpi_transport *)cluster);
    MPI_Status status;
    int arrived = 0, size;
    // Open MPI looks at the network only after it has found nothing.
    for (int tries = 0; !arrived && tries < 2; tries++)
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &arrived, &status);
    if (!arrived)
        return false;
    *from = (size_t)status.MPI_SOURCE;
    for (message->count = 0;; MPI_Probe((int)*from, MPI_ANY_TAG, MPI_COMM_WORLD, &status)) {
        MPI_Get_count(&status, MPI_BYTE, &size);
        if (!vec_reserve(message->heap, message, (size_t)size))
            fail(cluster, "out of memory");
        MPI_Recv(message->items + message->count, size, MPI_BYTE, (int)*from, status.MPI_TAG, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
        message->count += (size_t)size;
        if (status.MPI_TAG == TAG_LAST_PIECE)
            return true;
    }
}

struct cluster *cluster_join(int *argc, char ***argv)
{
    int level, rank, size, neighbours;
    MPI_Comm machine;
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &neighbours);
    MPI_Comm_free(&machine);
    struct cluster cluster = {(size_t)rank, (size_t)size, (size_t)neighbours, send_message, receive, fail};
    struct mpi_transport *transport = malloc(sizeof *transport);
    if (!transport || level < MPI_THREAD_FUNNELED)
        fail(&cluster, transport ? "this MPI does not allow threads" : "out of memory");
    *transport = (struct mpi_transport){.cluster = cluster};
    return &transport->cluster;
}

void cluster_leave(struct cluster *cluster)
{
    struct mpi_transport *transport = (struct mpi_transport *)cluster;
    if (!transport)
        return;
    while (transport->sends.count)
        free_delivered(transport);
    MPI_Finalize();
    heap_deinit(&transport->heap);
    free(transport);
}
