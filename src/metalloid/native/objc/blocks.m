// Blocks, by Clang's "Block Implementation Specification". One on the heap is counted like any object.
#include <Block.h>
#include <objc/NSObject.h>

#include "counting.h"

struct block {
  Class isa;
  int flags, reserved;
  void *invoke;
  struct {
    size_t reserved, size;
    void (*copy)(void *to, const void *from), (*dispose)(void *block);
  } *descriptor;
};

// A variable that is marked __block.
struct variable {
  void *isa;
  struct variable *current;
  _Atomic int flags;
  int size;
  void (*move)(void *to, void *from), (*dispose)(void *variable);
};

enum { COUNT = 0xffffff, ON_HEAP = 1 << 24, HAS_HELPERS = 1 << 25, IS_GLOBAL = 1 << 28 };
enum { FIELD_OBJECT = 3, FIELD_BLOCK = 7, FIELD_VARIABLE = 8, FIELD_WEAK = 16 };

@interface NSBlock : NSObject
@end
@implementation NSBlock
- (id)copyWithZone:(NSZone *)zone { return _Block_copy(self); }
@end

@interface NSHeapBlock : NSBlock
@end
@implementation NSHeapBlock
- (void)dealloc {
  struct block *block = (struct block *)self;
  if (block->flags & HAS_HELPERS) block->descriptor->dispose(block);
  [super dealloc];
}
@end

@interface NSFixedBlock : NSBlock
@end
@implementation NSFixedBlock
NEVER_DIES(-)
@end

ALIAS_CLASS(_NSConcreteStackBlock, NSFixedBlock);
ALIAS_CLASS(_NSConcreteGlobalBlock, NSFixedBlock);

void *_Block_copy(const void *original) {
  const struct block *block = original;
  if (!block || block->flags & (IS_GLOBAL | ON_HEAP)) return [(id)block retain];
  struct block *copy = allocate_object([NSHeapBlock class], block->descriptor->size);
  memcpy(&copy->flags, &block->flags, block->descriptor->size - offsetof(struct block, flags));
  copy->flags |= ON_HEAP;
  if (block->flags & HAS_HELPERS) block->descriptor->copy(copy, block);
  return copy;
}

void _Block_release(const void *block) { [(id)block release]; }
id objc_retainBlock(id block) { return _Block_copy(block); }

static struct variable *share(struct variable *variable) {
  if (!(variable->flags & ON_HEAP)) {
    struct variable *moved = memcpy(malloc(variable->size), variable, variable->size);
    moved->flags |= ON_HEAP | 1;  // The frame's reference.
    moved->current = variable->current = moved;
    if (variable->flags & HAS_HELPERS) variable->move(moved, variable);
    variable = moved;
  }
  variable->flags++;
  return variable;
}

void _Block_object_assign(void **to, void *from, int kind) {
  switch (kind & ~FIELD_WEAK) {
    case FIELD_OBJECT: *to = [(id)from retain]; break;
    case FIELD_BLOCK: *to = _Block_copy(from); break;
    case FIELD_VARIABLE: *to = share(((struct variable *)from)->current); break;
    default: *to = from;
  }
}

void _Block_object_dispose(void *field, int kind) {
  if (kind == FIELD_OBJECT || kind == FIELD_BLOCK) [(id)field release];
  if ((kind & ~FIELD_WEAK) != FIELD_VARIABLE) return;
  struct variable *variable = ((struct variable *)field)->current;
  if (!(variable->flags & ON_HEAP) || --variable->flags & COUNT) return;
  if (variable->flags & HAS_HELPERS) variable->dispose(variable);
  free(variable);
}
