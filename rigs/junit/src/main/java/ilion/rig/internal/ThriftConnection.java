package ilion.rig.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A minimal Thrift client. It uses no library, so it cannot conflict with a rig's libthrift. */
public final class ThriftConnection implements Closeable {
  private static final int TIMEOUT_MILLIS = 60_000;
  private static final int CALL = 0x80010001;
  private static final int REPLY = 0x80010002;
  private static final byte STOP = 0;
  private static final byte BOOL = 2;
  private static final byte BYTE = 3;
  private static final byte DOUBLE = 4;
  private static final byte I16 = 6;
  private static final byte I32 = 8;
  private static final byte I64 = 10;
  private static final byte STRING = 11;
  private static final byte STRUCT = 12;
  private static final byte MAP = 13;
  private static final byte SET = 14;
  private static final byte LIST = 15;

  private final Socket socket;

  private interface Value {
    void write(DataOutputStream out) throws IOException;
  }

  /** Connects to the Thrift listener at {@code address}. */
  public ThriftConnection(InetSocketAddress address) throws IOException {
    socket = new Socket(address.getAddress(), address.getPort());
    socket.setSoTimeout(TIMEOUT_MILLIS);
  }

  /** Calls a method without arguments, and returns its result as {@link #readValue} decodes it. */
  public Object call(String method) throws IOException {
    return exchange(method, out -> out.writeByte(STOP));
  }

  /** Calls a method with one string argument, and discards its result. */
  public void call(String method, String argument) throws IOException {
    exchange(method, firstField(STRING, out -> writeText(out, argument)));
  }

  /** Calls a method with one i64 argument, and discards its result. */
  public void call(String method, long argument) throws IOException {
    exchange(method, firstField(I64, out -> out.writeLong(argument)));
  }

  /** Authenticates this connection. */
  public void login(String user, String password) throws IOException {
    Value credentials =
        out -> {
          out.write(new byte[] {STRING, STRING});
          out.writeInt(2);
          for (String word : new String[] {"username", user, "password", password}) {
            writeText(out, word);
          }
        };
    exchange("login", firstField(STRUCT, firstField(MAP, credentials)));
  }

  /** A struct with only field 1. */
  private static Value firstField(byte kind, Value value) {
    return out -> {
      out.writeByte(kind);
      out.writeShort(1);
      value.write(out);
      out.writeByte(STOP);
    };
  }

  private static void writeText(DataOutputStream out, String text) throws IOException {
    byte[] bytes = text.getBytes(UTF_8);
    out.writeInt(bytes.length);
    out.write(bytes);
  }

  private static String readText(ByteBuffer in) {
    byte[] bytes = new byte[in.getInt()];
    in.get(bytes);
    return new String(bytes, UTF_8);
  }

  /** Decodes a struct as a map by field id, a list or set as a list, and a map as a map. */
  private static Object readValue(byte type, ByteBuffer in) throws IOException {
    switch (type) {
      case BOOL:
      case BYTE:
        return in.get();
      case DOUBLE:
        return in.getDouble();
      case I16:
        return in.getShort();
      case I32:
        return in.getInt();
      case I64:
        return in.getLong();
      case STRING:
        return readText(in);
      case STRUCT:
        return readStruct(in);
      case MAP:
        byte keyType = in.get();
        byte valueType = in.get();
        Map<Object, Object> entries = new HashMap<>();
        for (int remaining = in.getInt(); remaining > 0; remaining--) {
          entries.put(readValue(keyType, in), readValue(valueType, in));
        }
        return entries;
      case SET:
      case LIST:
        byte elementType = in.get();
        List<Object> elements = new ArrayList<>();
        for (int remaining = in.getInt(); remaining > 0; remaining--) {
          elements.add(readValue(elementType, in));
        }
        return elements;
      default:
        throw new IOException("unknown Thrift type " + type + " in the reply");
    }
  }

  private static Map<Integer, Object> readStruct(ByteBuffer in) throws IOException {
    Map<Integer, Object> fields = new HashMap<>();
    for (byte type = in.get(); type != STOP; type = in.get()) {
      fields.put((int) in.getShort(), readValue(type, in));
    }
    return fields;
  }

  private Object exchange(String method, Value arguments) throws IOException {
    ByteArrayOutputStream message = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(message);
    out.writeInt(CALL);
    writeText(out, method);
    out.writeInt(0);
    arguments.write(out);
    send(message);

    ByteBuffer reply = receive();
    boolean isReply = reply.getInt() == REPLY;
    readText(reply);
    reply.getInt();
    Map<Integer, Object> fields = readStruct(reply);
    if (isReply && (fields.isEmpty() || fields.containsKey(0))) {
      return fields.get(0);
    }
    // Field 1 of an exception is its message.
    Map<?, ?> exception = isReply ? (Map<?, ?>) fields.values().iterator().next() : fields;
    throw new IOException(method + ": " + exception.get(1));
  }

  private void send(ByteArrayOutputStream message) throws IOException {
    DataOutputStream out = new DataOutputStream(new BufferedOutputStream(socket.getOutputStream()));
    out.writeInt(message.size());
    message.writeTo(out);
    out.flush();
  }

  private ByteBuffer receive() throws IOException {
    DataInputStream in = new DataInputStream(socket.getInputStream());
    byte[] reply = new byte[in.readInt()];
    in.readFully(reply);
    return ByteBuffer.wrap(reply);
  }

  @Override
  public void close() throws IOException {
    socket.close();
  }
}
