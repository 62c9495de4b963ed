package ilion.packager;

import java.lang.classfile.ClassBuilder;
import java.lang.classfile.ClassElement;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassModel;
import java.lang.classfile.FieldModel;
import java.lang.classfile.MethodElement;
import java.lang.classfile.MethodModel;
import java.lang.classfile.MethodTransform;
import java.lang.classfile.attribute.DeprecatedAttribute;
import java.lang.classfile.attribute.ExceptionsAttribute;
import java.lang.classfile.attribute.RuntimeVisibleAnnotationsAttribute;
import java.lang.reflect.AccessFlag;
import java.util.HashMap;
import java.util.Map;

/**
 * Gives the compiled helper the API of one cassandra-unit release.
 *
 * <p>The releases declare different checked exceptions, from different packages, and a caller fails
 * to compile if one is added or removed. The JVM ignores them, so one implementation serves all.
 */
final class HelperApi {
  /** The original's public members that have not been matched yet, by name and descriptor. */
  private final Map<String, ClassElement> originalMembers = new HashMap<>();

  private HelperApi(ClassModel original) {
    for (FieldModel field : original.fields()) {
      if (field.flags().has(AccessFlag.PUBLIC)) {
        originalMembers.put(getKey(field), field);
      }
    }
    for (MethodModel method : original.methods()) {
      if (method.flags().has(AccessFlag.PUBLIC)) {
        originalMembers.put(getKey(method), method);
      }
    }
  }

  /** Returns {@code helper} with the throws clauses, deprecations and constants of the original. */
  static byte[] adapt(byte[] helper, byte[] original) {
    ClassFile classFile = ClassFile.of();
    HelperApi api = new HelperApi(classFile.parse(original));
    byte[] adapted = classFile.transformClass(classFile.parse(helper), api::adaptMember);
    if (!api.originalMembers.isEmpty()) {
      throw new IllegalStateException("the helper lacks " + api.originalMembers.keySet());
    }
    return adapted;
  }

  private void adaptMember(ClassBuilder builder, ClassElement member) {
    switch (member) {
      case FieldModel field -> {
        ClassElement constant = originalMembers.remove(getKey(field));
        builder.with(constant == null ? field : constant);
      }
      case MethodModel method -> adaptMethod(builder, method);
      default -> builder.with(member);
    }
  }

  private void adaptMethod(ClassBuilder builder, MethodModel method) {
    if (originalMembers.remove(getKey(method)) instanceof MethodModel original) {
      MethodTransform copyDeclaration =
          MethodTransform.endHandler(
              adapted -> original.elementStream().filter(HelperApi::isApi).forEach(adapted));
      builder.transformMethod(
          method, MethodTransform.dropping(HelperApi::isApi).andThen(copyDeclaration));
    } else if (!getKey(method).contains("com/datastax/")) {
      // A later release's method is kept, unless reflection on it would need the optional driver.
      builder.with(method);
    }
  }

  private static boolean isApi(MethodElement element) {
    return element instanceof ExceptionsAttribute
        || element instanceof DeprecatedAttribute
        || element instanceof RuntimeVisibleAnnotationsAttribute;
  }

  private static String getKey(FieldModel field) {
    return field.fieldName().stringValue() + ":" + field.fieldType().stringValue();
  }

  private static String getKey(MethodModel method) {
    return method.methodName().stringValue() + method.methodType().stringValue();
  }
}
