/* What the manual's C fragments take for granted. */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

static void check(TenonStatus status) {
  if (status.code == TENON_OK) return;
  fprintf(stderr, "%s\n", status.message);
  exit(1);
}

static TenonModel* model;
static TenonSession* session;
static int64_t shape[4], strides[4];
static int fd;
static size_t frame_bytes;
static void* buffer;
static void give_back(void* memory) { free(memory); }
