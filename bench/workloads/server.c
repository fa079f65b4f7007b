// A threaded HTTP store with its clients. Each client has a socket pair, on which it sends batches
// of requests. A pool of workers shares one epoll set, and a hash table with a lock for each shard.
// cc -O2 -pthread server.c
// An argument scales the number of requests.
#define _GNU_SOURCE
#include <ctype.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { WORKERS = 4, CLIENTS = 8, SHARDS = 16, BUCKETS = 256, KEYS = 2000 };
enum { FULL_SIZE = 160000, LONGEST_BATCH = 16, MOST_HEADERS = 8 };

struct buffer {
  size_t size;
  char text[8192];
};

struct entry {
  struct entry* next;
  char *key, *value;
};

struct shard {
  pthread_mutex_t lock;
  struct entry* buckets[BUCKETS];
};

struct request {
  char *method, *path, *names[MOST_HEADERS], *values[MOST_HEADERS];
  int headers;
};

struct connection {
  int socket;
  struct buffer input;
};

struct client {
  pthread_t thread;
  int number, socket;
  long requests;
  unsigned digest;
};

static struct shard shards[SHARDS];
static int poller;

void require(int holds, const char* what) {
  if (holds) return;
  perror(what);
  exit(1);
}

unsigned hash(const char* text, unsigned sum) {
  while (*text) sum = sum * 31 + (unsigned char)*text++;
  return sum;
}

void append(struct buffer* buffer, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const size_t room = sizeof buffer->text - buffer->size;
  buffer->size += vsnprintf(buffer->text + buffer->size, room, format, arguments);
  va_end(arguments);
  require(buffer->size < sizeof buffer->text, "append");
}

void send_all(int socket, const struct buffer* buffer) {
  require(write(socket, buffer->text, buffer->size) == (ssize_t)buffer->size, "write");
}

// False at the end of the stream.
int receive(int socket, struct buffer* buffer) {
  const size_t room = sizeof buffer->text - 1 - buffer->size;
  const ssize_t size = read(socket, buffer->text + buffer->size, room);
  require(size >= 0, "read");
  buffer->text[buffer->size += size] = 0;
  return size > 0;
}

// Gives each whole message to the handler, and keeps the rest.
int take_messages(struct buffer* buffer, void (*handle)(char*, void*), void* context) {
  char *start = buffer->text, *end;
  int count = 0;
  for (; (end = strstr(start, "\r\n\r\n")); start = end + 4, count++) {
    *end = 0;
    handle(start, context);
  }
  buffer->size -= start - buffer->text;
  memmove(buffer->text, start, buffer->size);
  return count;
}

char* next_token(char** rest, const char* ends) {
  while (*rest && isspace((unsigned char)**rest)) ++*rest;
  return strsep(rest, ends);
}

void parse_request(char* text, struct request* request) {
  request->method = next_token(&text, " ");
  request->path = next_token(&text, " ");
  next_token(&text, "\r");
  for (request->headers = 0; text && request->headers < MOST_HEADERS; request->headers++) {
    request->names[request->headers] = next_token(&text, ":");
    request->values[request->headers] = next_token(&text, "\r");
  }
}

const char* header(const struct request* request, const char* name) {
  for (int i = 0; i < request->headers; i++) {
    if (strcasecmp(request->names[i], name) == 0) return request->values[i];
  }
  return "";
}

int handle_get(struct entry** place, const struct request* request) {
  (void)request;
  return *place ? 200 : 404;
}

int handle_put(struct entry** place, const struct request* request) {
  const int status = *place ? 200 : 201;
  if (!*place) {
    require((*place = calloc(1, sizeof **place)) != NULL, "calloc");
    (*place)->key = strdup(request->path);
  }
  free((*place)->value);
  (*place)->value = strdup(header(request, "value"));
  return status;
}

int handle_delete(struct entry** place, const struct request* request) {
  (void)request;
  struct entry* entry = *place;
  if (!entry) return 404;
  *place = entry->next;
  free(entry->key);
  free(entry->value);
  free(entry);
  return 204;
}

static const struct {
  const char* method;
  int (*handle)(struct entry**, const struct request*);
} routes[] = {{"GET", handle_get}, {"PUT", handle_put}, {"DELETE", handle_delete}};

void answer(char* text, void* output) {
  struct request request;
  parse_request(text, &request);
  const unsigned code = hash(request.path, 0);
  struct shard* shard = &shards[code % SHARDS];
  pthread_mutex_lock(&shard->lock);
  struct entry** place = &shard->buckets[code / SHARDS % BUCKETS];
  while (*place && strcmp((*place)->key, request.path) != 0) place = &(*place)->next;
  int status = 405;
  for (size_t i = 0; i < sizeof routes / sizeof *routes; i++) {
    if (strcmp(routes[i].method, request.method) == 0) status = routes[i].handle(place, &request);
  }
  append(output, "HTTP/1.1 %d\r\nRequest-Id: %s\r\nValue: %s\r\n\r\n", status,
         header(&request, "request-id"), status == 200 ? (*place)->value : "none");
  pthread_mutex_unlock(&shard->lock);
}

void watch(struct connection* connection, int operation) {
  struct epoll_event event = {EPOLLIN | EPOLLONESHOT, {connection}};
  require(epoll_ctl(poller, operation, connection->socket, &event) == 0, "epoll_ctl");
}

void* serve(void* unused) {
  for (;;) {
    struct epoll_event event;
    if (epoll_wait(poller, &event, 1, -1) != 1) continue;
    struct connection* connection = event.data.ptr;
    if (!connection) return unused;
    if (!receive(connection->socket, &connection->input)) continue;
    struct buffer output;
    output.size = 0;
    take_messages(&connection->input, answer, &output);
    send_all(connection->socket, &output);
    watch(connection, EPOLL_CTL_MOD);
  }
}

void digest_reply(char* text, void* digest) { *(unsigned*)digest = hash(text, *(unsigned*)digest); }

// Each client has keys of its own, so its replies do not depend on the order of the threads.
void* visit(void* argument) {
  static const char* const methods[] = {"GET", "GET", "GET", "GET", "PUT", "PUT", "DELETE"};
  struct client* client = argument;
  unsigned seed = client->number;
  struct buffer input = {0}, output;
  while (client->requests > 0) {
    int waiting = 1 + rand_r(&seed) % LONGEST_BATCH;
    output.size = 0;
    for (int i = 0; i < waiting; i++) {
      append(&output, "%s ", methods[rand_r(&seed) % 7]);
      append(&output, "/users/%d/items/%d HTTP/1.1\r\n", client->number, rand_r(&seed) % KEYS);
      append(&output, "Host: store\r\nAccept: */*\r\nRequest-Id: %ld\r\nValue: %x\r\n\r\n",
             client->requests--, rand_r(&seed));
    }
    send_all(client->socket, &output);
    while (waiting > 0) {
      require(receive(client->socket, &input), "the server hung up");
      waiting -= take_messages(&input, digest_reply, &client->digest);
    }
  }
  return NULL;
}

int main(int argc, char** argv) {
  static struct connection connections[CLIENTS];
  static struct client clients[CLIENTS];
  pthread_t workers[WORKERS];
  require((poller = epoll_create1(0)) >= 0, "epoll_create1");
  for (int i = 0; i < SHARDS; i++) pthread_mutex_init(&shards[i].lock, NULL);
  for (int i = 0; i < WORKERS; i++) {
    require(pthread_create(&workers[i], NULL, serve, NULL) == 0, "pthread_create");
  }
  for (int i = 0; i < CLIENTS; i++) {
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
    connections[i].socket = ends[0];
    watch(&connections[i], EPOLL_CTL_ADD);
    const long requests = FULL_SIZE * (argc > 1 ? atof(argv[1]) : 1) / CLIENTS;
    clients[i] = (struct client){.number = i, .socket = ends[1], .requests = requests};
    require(pthread_create(&clients[i].thread, NULL, visit, &clients[i]) == 0, "pthread_create");
  }
  for (int i = 0; i < CLIENTS; i++) {
    pthread_join(clients[i].thread, NULL);
    printf("%08x\n", clients[i].digest);
  }
  // A socket that is always writable wakes every worker, and has no connection.
  struct epoll_event stop = {EPOLLOUT, {NULL}};
  require(epoll_ctl(poller, EPOLL_CTL_ADD, clients[0].socket, &stop) == 0, "epoll_ctl");
  for (int i = 0; i < WORKERS; i++) pthread_join(workers[i], NULL);
}
