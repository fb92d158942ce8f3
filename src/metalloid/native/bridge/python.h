// The part of Python's stable interface that the bridge calls. It is looked up by name, so no headers are needed.
#pragma once

#include "../objc/internal.h"

typedef struct PyObject PyObject;

#define PYTHON_FUNCTIONS(X) \
  X(int, PyGILState_Ensure, (void)) \
  X(void, PyGILState_Release, (int)) \
  X(void *, PyEval_SaveThread, (void)) \
  X(void, PyEval_RestoreThread, (void *)) \
  X(void, Py_IncRef, (PyObject *)) \
  X(void, Py_DecRef, (PyObject *)) \
  X(PyObject *, PyErr_Occurred, (void)) \
  X(void, PyErr_Fetch, (PyObject **, PyObject **, PyObject **)) \
  X(void, PyErr_NormalizeException, (PyObject **, PyObject **, PyObject **)) \
  X(void, PyErr_Print, (void)) \
  X(PyObject *, PyImport_ImportModule, (const char *)) \
  X(PyObject *, PyObject_CallMethod, (PyObject *, const char *, const char *, ...)) \
  X(PyObject *, PyObject_Vectorcall, (PyObject *, PyObject *const *, size_t, PyObject *)) \
  X(PyObject *, PyObject_GetAttrString, (PyObject *, const char *)) \
  X(int, PyObject_SetAttrString, (PyObject *, const char *, PyObject *)) \
  X(int, PyObject_IsTrue, (PyObject *)) \
  X(PyObject *, PySequence_GetItem, (PyObject *, ssize_t)) \
  X(PyObject *, PyTuple_New, (ssize_t)) \
  X(int, PyTuple_SetItem, (PyObject *, ssize_t, PyObject *)) \
  X(PyObject *, PyBool_FromLong, (long)) \
  X(PyObject *, PyLong_FromLong, (long)) \
  X(PyObject *, PyLong_FromUnsignedLong, (unsigned long)) \
  X(unsigned long, PyLong_AsUnsignedLongMask, (PyObject *)) \
  X(PyObject *, PyFloat_FromDouble, (double)) \
  X(double, PyFloat_AsDouble, (PyObject *)) \
  X(PyObject *, PyBytes_FromStringAndSize, (const void *, ssize_t)) \
  X(const char *, PyBytes_AsString, (PyObject *)) \
  X(PyObject *, PyUnicode_FromString, (const char *)) \
  X(const char *, PyUnicode_AsUTF8AndSize, (PyObject *, ssize_t *)) \
  X(PyObject *, PyCapsule_New, (void *, const char *, void (*)(PyObject *))) \
  X(void *, PyCapsule_GetPointer, (PyObject *, const char *))

HIDDEN extern struct python {
#define FIELD(result, name, parameters) result(*name) parameters;
  PYTHON_FUNCTIONS(FIELD)
#undef FIELD
  PyObject *None, *bridge;  // The latter is metalloid.native.face.
} py;

// Starts Python if need be, and takes its lock. The result is for `leave_python`.
HIDDEN int enter_python(void);
static inline void leave_python(int state) { py.PyGILState_Release(state); }

// Ends the program with the exception that is set, if there is no result.
HIDDEN PyObject *checked(PyObject *result);

#define CALL_BRIDGE(...) checked(py.PyObject_CallMethod(py.bridge, __VA_ARGS__))

// Where a message was sent: a return address if the line is 0, and otherwise a file's name.
struct place {
  const void *where;
  long line;
  const char *function;
};
HIDDEN extern __thread const struct place *current_place;
