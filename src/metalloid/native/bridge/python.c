// Starts Python inside the program, and words the faults that end it. Python is never finalised, since static
// destructors may still send messages.
#include "python.h"

#include <dlfcn.h>
#include <unwind.h>

#include "installation.h"

#define MOST_FRAMES 48

struct python py;
__thread const struct place *current_place;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_end;
static const char *problem;  // Why Python did not start.
static bool is_ours;
static pid_t process;

static void *symbol(const char *name) { return dlsym(RTLD_DEFAULT, name); }

// The program keeps its locale and its handling of Ctrl-C, both of which Python would change.
static void initialise(void) {
  struct {
    int private, parse_argv, isolated, use_environment, configure_locale, coerce_locale, warn, utf8_mode, rest[16];
  } settings;
  struct status {
    void *words[4];
  };
  ((void (*)(void *))symbol("PyPreConfig_InitPythonConfig"))(&settings);
  settings.configure_locale = 0, settings.utf8_mode = 1;
  ((struct status(*)(void *))symbol("Py_PreInitialize"))(&settings);
  ((void (*)(void *))symbol("Py_SetProgramName"))(
      ((void *(*)(const char *, void *))symbol("Py_DecodeLocale"))(PYTHON, NULL));
  struct sigaction interrupt;
  sigaction(SIGINT, NULL, &interrupt);
  ((void (*)(int))symbol("Py_InitializeEx"))(0);
  ((int (*)(const char *))symbol("PyRun_SimpleString"))("import _signal, os, sys; " FIND_PACKAGE);
  sigaction(SIGINT, &interrupt, NULL);
}

static void finish(void) {
  if (getpid() != process) return;  // In a child of fork, Python's lock may be held for ever.
  int state = enter_python();
  CALL_BRIDGE("finish", NULL);
  leave_python(state);
}

static void forget_thread(void *state) { py.PyEval_RestoreThread(state), py.PyGILState_Release(1); }

static void start(void) {
  if (!symbol("Py_IsInitialized") && !dlopen(LIBPYTHON, RTLD_NOW | RTLD_GLOBAL)) {
    problem = NO_LIBPYTHON;
    return;
  }
#define FIND(result, name, parameters) py.name = symbol(#name);
  PYTHON_FUNCTIONS(FIND)
  py.None = symbol("_Py_NoneStruct");
  pthread_key_create(&thread_end, forget_thread);
  if ((is_ours = !((int (*)(void))symbol("Py_IsInitialized"))())) initialise(), py.PyEval_SaveThread();

  int state = py.PyGILState_Ensure();
  Dl_info library;
  dladdr(&py, &library);
  py.bridge = py.PyImport_ImportModule("metalloid.native.face");
  if (!py.bridge || !py.PyObject_CallMethod(py.bridge, "attach", "yi", library.dli_fname, is_ours))
    py.PyErr_Print(), problem = "cannot import metalloid with " PYTHON ": build the program again";
  leave_python(state);
  if (is_ours && !problem) process = getpid(), atexit(finish);
}

static __attribute__((noreturn)) void end(const char *text, const char *where) {
  fflush(NULL);
  dprintf(STDERR_FILENO, "metalloid: error: %s\n%s", text, where);
  _exit(1);
}

int enter_python(void) {
  static __thread bool is_known;
  if (!is_known) {
    pthread_once(&once, start);
    if (problem) end(problem, "");
    // A thread of the program's keeps its state in Python, which would otherwise be made anew for each message.
    if (!((void *(*)(void))symbol("PyGILState_GetThisThreadState"))())
      py.PyGILState_Ensure(), pthread_setspecific(thread_end, py.PyEval_SaveThread());
    is_known = true;
  }
  return py.PyGILState_Ensure();
}

PyObject *checked(PyObject *result) {
  if (result) return result;
  PyObject *type, *error, *traceback;
  py.PyErr_Fetch(&type, &error, &traceback);
  py.PyErr_NormalizeException(&type, &error, &traceback);
  PyObject *text = py.PyObject_CallMethod(py.bridge, "explain", "OO", error, traceback ?: py.None);
  fail("%s", text ? py.PyBytes_AsString(text) : "the bridge to Python has failed");
}

struct stack {
  size_t depth;
  uintptr_t at[MOST_FRAMES];
};

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *argument) {
  struct stack *stack = argument;
  stack->at[stack->depth++] = _Unwind_GetIP(context);
  return stack->depth < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void fail(const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  vasprintf(&text, format, arguments);
  struct stack stack = {};
  _Unwind_Backtrace(note_frame, &stack);
  pthread_once(&once, start);
  if (problem) end(text, "");
  enter_python();
  PyObject *frames = py.PyBytes_FromStringAndSize(stack.at, stack.depth * sizeof *stack.at);
  PyObject *where = py.PyObject_CallMethod(py.bridge, "where", "O", frames);
  end(text, where ? py.PyBytes_AsString(where) : "");
}
